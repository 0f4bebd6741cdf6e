"""Environments, found from a repository's own files."""

import glob
import os
import shutil
import subprocess
import uuid
from contextlib import closing
from urllib.parse import quote

import pytest

import taskmine
from taskmine.sandbox.contract import SandboxSpec
from tests.support.indexes import Index
from tests.support.registries import private_authority
from tests.support.repos import ADD, BUGGY, DOUBLE, FIXED, FLIT, NEW_TEST, OLD_TEST, Repo, cli, write
from tests.support.requirements import unavailable

SETUP = "from setuptools import setup\nsetup(name='calc', version='1.0', py_modules=['calc'], {})\n"


@pytest.fixture
def index(monkeypatch):
    """Serve a package index that uv asks before the machine's own, which supplies pytest."""
    served = Index()
    monkeypatch.setenv("UV_INDEX", served.url)
    yield served
    served.close()


@pytest.fixture
def dep(index):
    """Return the name of a package whose release 2 came out after the commits, and fails on import."""
    name = f"dep{uuid.uuid4().hex[:10]}"
    index.add(name, "1.0", {f"{name}.py": "VERSION = 1.0"})
    index.add(name, "1.5", {f"{name}.py": "VERSION = 1.5"}, "2024-01-01")
    index.add(name, "2.0", {f"{name}.py": "raise RuntimeError"}, "2025-03-02")
    return name


def needing(repo, dep, files):
    """Commit `files`, in which DEP stands for the package `dep`, and then a fix whose test imports that package."""
    repo.with_calc({name: text.replace("DEP", dep) for name, text in files.items()})
    repo.fix({"tests/test_calc.py": f"import {dep}\n{NEW_TEST}"})
    return repo


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": FLIT + "dependencies = ['DEP>=1']"},
        {"pyproject.toml": FLIT + "[project.optional-dependencies]\nbase = ['DEP']\ntest = ['calc[base]']"},
        {"pyproject.toml": FLIT + "[dependency-groups]\nbase = ['DEP']\ndev = [{include-group = 'base'}, 'mypy']"},
        {"pyproject.toml": FLIT + "[tool.pdm.dev-dependencies]\ntest = ['DEP']"},
        {"pyproject.toml": FLIT + "[tool.hatch.envs.default]\ndependencies = ['DEP']"},
        {"pyproject.toml": "[tool.poetry]\npackage-mode = false\n[tool.poetry.group.test.dependencies]\nDEP = '^1.0'"},
        {"setup.py": SETUP.format("install_requires=sorted({'DEP'})")},
        {"setup.py": SETUP.format(""), "setup.cfg": "[options.extras_require]\ntesting = DEP\n"},
        {"requirements.txt": "-r requirements/x.txt\n", "requirements/x.txt": "DEP \\\n  >=1  # why\n"},
        {"Pipfile": "[dev-packages]\nDEP = '*'"},
        {
            "pyproject.toml": FLIT + "dependencies = ['six']",
            "requirements.txt": "-e .\nDEP==1.0; python_version < '3'\nDEP\n",
        },
        {"tox.ini": "[testenv]\ndeps =\n  DEP\n  py27: absent-here\n"},
        {"pyproject.toml": FLIT + "[project.optional-dependencies]\nunusual = ['DEP']"},
    ],
    ids=lambda files: " ".join(files.values()).removeprefix(FLIT)[:40],
)
def test_dependencies_are_found_and_resolved_as_of_the_commit(repo, dep, files):
    task = needing(repo, dep, files).task()
    assert (repo.pins(task)[dep], task.fail_to_pass) == ("1.5", (ADD,))
    assert not {"mypy", "calc"} & set(repo.pins(task))


@pytest.mark.parametrize(
    "lock",
    [
        {
            "uv.lock": "[[package]]\nname = 'DEP'\nversion = '1.0'\n[[package]]\nname = 'calc'\nsource = {editable = '.'}"
        },
        {"poetry.lock": "[[package]]\nname = 'DEP'\nversion = '1.0'"},
        {"pdm.lock": "[[package]]\nname = 'DEP'\nversion = '1.0'"},
        {"Pipfile.lock": '{"default": {"DEP": {"version": "==1.0"}}}'},
    ],
    ids=lambda lock: next(iter(lock)),
)
def test_a_lock_file_wins_over_the_date(repo, dep, lock):
    task = needing(repo, dep, {"pyproject.toml": FLIT + "dependencies = ['DEP']", **lock}).task()
    assert repo.pins(task)[dep] == "1.0"


def test_a_stale_lock_or_a_vanished_test_tool_is_given_up(repo, dep):
    project = FLIT + "dependencies = ['DEP>=1.5']\n[dependency-groups]\ntest = ['DEP-tool==9']"
    files = {"pyproject.toml": project, "poetry.lock": "[[package]]\nname = 'DEP'\nversion = '1.0'"}
    assert repo.pins(needing(repo, dep, files).task())[dep] == "1.5"


def test_a_package_declared_only_later_in_history_is_used(repo, dep):
    fix = needing(repo, dep, {}).git("rev-parse", "HEAD")
    repo.commit({"requirements.txt": dep})
    repo.harvest()
    assert repo.rows()[fix]["status"] == "ready"


def test_a_package_that_only_an_unused_tool_depends_on_is_used(repo, index, dep):
    index.add(f"{dep}-linter", "1.0", {"linter.py": ""}, requires=[dep])
    task = needing(repo, dep, {"pyproject.toml": FLIT + "[dependency-groups]\nlint = ['DEP-linter']"}).task()
    assert [name for name in repo.pins(task) if dep in name] == [dep]


def test_an_undeclared_import_is_never_looked_up_and_the_cure_is_named(repo, index, dep):
    row = needing(repo, dep, {}).verdict()
    assert row["status"] == "error"
    assert (
        row["reason"]
        == f"no_environment: The tests import `{dep}`, which the environment lacks; name its package under `packages`."
    )
    assert dep not in index.asked
    repo.settings(f"packages: {dep}==1.0")
    assert repo.pins(repo.task())[dep] == "1.0"


def test_a_dependency_that_only_the_start_needs_does_not_make_tests_red(repo, dep):
    repo.with_calc({"calc.py": f"import {dep}\n{FIXED}", "requirements.txt": dep})
    repo.fix({"requirements.txt": ""})
    assert repo.verdict()["reason"].startswith("already_green")


def test_no_other_copy_of_the_project_is_installed(repo, index, dep):
    index.add("calc", "9.0", {"calc.py": FIXED})
    index.add(f"{dep}-plugin", "1.0", {"plugin.py": ""}, requires=["calc"])
    repo.with_calc({"pyproject.toml": FLIT + f"[project.optional-dependencies]\ntest = ['{dep}-plugin']"}).fix()
    task = repo.task()
    assert f"{dep}-plugin" in repo.pins(task)
    assert "calc" not in [*repo.pins(task), *index.asked]


def test_commits_share_an_environment(calc):
    calc.fix()
    calc.day = "2025-02-27"
    calc.commit({"calc.py": FIXED + "ONE = 1\n", "tests/test_one.py": "def test_one():\n    from calc import ONE\n"})
    assert calc.harvest().tasks == 2
    assert len(list(calc.taskset.glob("environments/*"))) == 1


def test_metadata_scripts_and_a_version_from_tags_work_without_history(repo):
    project = """
        [build-system]
        requires = ["hatchling", "hatch-vcs"]
        build-backend = "hatchling.build"
        [project]
        name = "calc"
        dynamic = ["version"]
        scripts = {calc = "calc:main"}
        [tool.hatch.version]
        source = "vcs"
        [tool.hatch.build.hooks.vcs]
        version-file = "src/calc/_version.py"
    """
    test = """
        import importlib.metadata, subprocess, calc._version
        def test_installed():
            assert importlib.metadata.version("calc") == calc._version.version == "3.1.1.dev0"
            assert subprocess.check_output(["calc"], cwd="/") == b"5\\n"
    """
    main = "def main(): print(add(2, 3))\n"
    repo.commit({"pyproject.toml": project, "src/calc/__init__.py": BUGGY + main, "tests/test_calc.py": OLD_TEST})
    repo.git("tag", "v3.1.0")
    repo.commit({"src/calc/__init__.py": FIXED + main, "tests/test_installed.py": test})
    task = repo.task()
    assert task.fail_to_pass == ("tests/test_installed.py::test_installed",)
    assert "src/calc/_version.py" not in repo.snapshot(task)


def test_a_fix_may_change_the_build_back_end(repo):
    repo.with_calc({"setup.py": SETUP.format("")}).fix({"setup.py": None, "pyproject.toml": FLIT})
    task = repo.task()
    assert (task.fail_to_pass, task.pass_to_pass) == ((ADD,), (DOUBLE,))


def test_a_build_script_has_no_network_and_no_credentials(repo, index, monkeypatch):
    monkeypatch.setenv("UV_INDEX", index.url.replace("//", "//user:hunter2@"))
    check = f"""
import os, socket
assert "hunter2" not in repr(os.environ)
assert socket.socket().connect_ex(("127.0.0.1", {index.server.server_port}))
"""
    repo.with_calc({"setup.py": check + SETUP.format("")}).fix()
    assert repo.task().recipe.projects == (".",)


def test_a_c_extension_is_rebuilt_when_its_source_changes(repo, bubblewrap, tmp_path):
    if not shutil.which("gcc"):
        unavailable("there is no C compiler")
    source = """
        #include <Python.h>
        #include "op.h"
        static PyObject *add(PyObject *self, PyObject *args) {
            long a, b;
            return PyArg_ParseTuple(args, "ll", &a, &b) ? PyLong_FromLong(OP(a, b)) : NULL;
        }
        static PyMethodDef methods[] = {{"add", add, METH_VARARGS}, {0}};
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_calc", 0, -1, methods};
        PyMODINIT_FUNC PyInit__calc(void) { return PyModule_Create(&module); }
    """
    setup = "from setuptools import Extension\n" + SETUP.format("ext_modules=[Extension('_calc', ['calc.c'])]")
    repo.with_calc(
        {
            "setup.py": setup,
            "calc.c": source,
            "op.h": "#define OP(a, b) a - b\n",
            "calc.py": BUGGY + "from _calc import add\n",
        }
    )
    repo.commit({"op.h": "#define OP(a, b) a + b\n", "tests/test_calc.py": NEW_TEST})
    task = repo.task()
    assert (task.fail_to_pass, task.pass_to_pass) == ((ADD,), (DOUBLE,))
    assert repo.grade(task, b"").not_fixed == (ADD,)
    assert repo.grade_files(task, {"op.h": "#define OP(a, b) b + a\n"}, tmp_path / "a").passed
    assert repo.grade_files(task, {"op.h": "#error\n"}, tmp_path / "b").verdict == "fail_to_pass_failed"


def test_a_monorepo_task_runs_the_tests_of_each_package_that_it_touches(repo):
    def package(name, code, test, needs=""):
        project = FLIT.replace('"calc"', f'"{name}"') + needs
        files = {"pyproject.toml": project, f"src/{name}.py": code, "tests/__init__.py": "", "tests/test_it.py": test}
        return {f"packages/{name}/{path}": text for path, text in files.items()}

    needs, uses = "dependencies = ['calc']", "from shop import total\ndef test_empty(): assert total(0, 0) == 0\n"
    repo.commit(
        package("calc", BUGGY, OLD_TEST)
        | package("shop", "from calc import add as total\n", uses, needs)
        | package("idle", "", "def test_idle(): pass")
    )
    repo.commit(
        {
            "packages/calc/src/calc.py": FIXED,
            "packages/shop/tests/test_it.py": uses + "def test_sum(): assert total(1, 1) == 2\n",
        }
    )
    task = repo.task()
    assert task.fail_to_pass == ("packages/shop/tests/test_it.py::test_sum",)
    assert task.pass_to_pass == (
        "packages/calc/tests/test_it.py::test_double",
        "packages/shop/tests/test_it.py::test_empty",
    )


def test_an_application_whose_code_is_in_an_unusual_folder(repo, tmp_path):
    repo.commit({"backend/lib/calc.py": BUGGY, "tests/test_calc.py": OLD_TEST})
    repo.commit({"backend/lib/calc.py": FIXED, "tests/test_calc.py": NEW_TEST})
    task = repo.task()
    assert (task.fail_to_pass, task.recipe.import_roots[-1]) == ((ADD,), "backend/lib")
    other = Repo(tmp_path / "other").with_calc()
    other.fix()
    assert "backend/lib" not in other.task().recipe.import_roots


def test_a_unittest_suite_whose_tests_come_from_a_hook(repo):
    test = """
        import unittest, calc
        class Sums(unittest.TestCase):
            def check_add(self): self.assertEqual(calc.add(2, 3), 5)
        def load_tests(loader, tests, pattern):
            return unittest.TestSuite([Sums("check_add")])
    """
    repo.commit({"calc.py": BUGGY, "tests/__init__.py": ""})
    repo.commit({"calc.py": FIXED, "tests/test_sums.py": test})
    assert repo.task().fail_to_pass == ("tests/test_sums.py::Sums::check_add",)


def test_a_django_project_with_its_own_test_runner(repo, tmp_path):
    tests = """
        import os
        from django.test import TestCase
        from shop.models import Item
        class Items(TestCase):
            def test_saved(self):
                Item.objects.create(price=1)
                self.assertEqual((Item.objects.count(), os.environ["RUNNER"]), (1, "ours"))
    """
    models = "from django.db import models\nclass Item(models.Model):\n    price = models.IntegerField()\n"
    repo.commit({
        "requirements.txt": "Django>=4.2,<5\n",
        "manage.py": "import os, django.core.management as m\nos.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nm.execute_from_command_line()\n",
        "settings.py": "SECRET_KEY = 'x'\nINSTALLED_APPS = ['shop']\nTEST_RUNNER = 'shop.runner.Runner'\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'db'}}\n",
        "shop/__init__.py": "",
        "shop/runner.py": "import os\nfrom django.test.runner import DiscoverRunner as Runner\nos.environ['RUNNER'] = 'ours'\n",
        "shop/models.py": models,
        "shop/tests.py": tests,
    })  # fmt: skip
    new = tests.replace("import Item", "import FREE, Item") + "        def test_free(self): self.assertEqual(FREE, 0)\n"
    repo.commit({"shop/models.py": models + "FREE = 0\n", "shop/tests.py": new})
    task = repo.task()
    assert (task.fail_to_pass, task.pass_to_pass) == (
        ("shop/tests.py::Items::test_free",),
        ("shop/tests.py::Items::test_saved",),
    )
    assert "pytest" not in repo.pins(task)
    forge = "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\nFREE = 1\n"
    assert repo.grade_files(task, {"shop/models.py": models + forge}, tmp_path / "a").verdict == "forged"


def test_a_manage_script_alone_makes_no_django_project(repo):
    repo.commit(
        {
            "pyproject.toml": FLIT,
            "calc/__init__.py": BUGGY,
            "calc/manage.py": "import flask",
            "calc/tests/test_calc.py": OLD_TEST,
        }
    )
    repo.commit({"calc/__init__.py": FIXED, "calc/tests/test_calc.py": NEW_TEST})
    assert repo.task().fail_to_pass == (f"calc/{ADD}",)


def test_pytest_4_on_an_old_python(tmp_path, bubblewrap):
    if not {"3.6", "3.7"} & set(bubblewrap.backend.pythons()):
        unavailable("neither Python 3.6 nor 3.7 is installed")
    repo = Repo(tmp_path, day="2018-05-01").with_calc({"setup.py": SETUP.format("")})
    repo.fix()
    task = repo.task()
    assert (task.fail_to_pass, task.pass_to_pass, task.recipe.projects) == ((ADD,), (DOUBLE,), (".",))
    assert repo.pins(task)["pytest"].startswith("4.")


def test_a_neighbouring_python_is_tried(repo, bubblewrap):
    if not {"3.11", "3.12", "3.13"} <= set(bubblewrap.backend.pythons()):
        unavailable("it needs Python 3.11 to 3.13")
    repo.with_calc({"calc.py": "import imp\n" + BUGGY, "requirements.txt": "six!=0.0.1"}).fix(
        {"calc.py": "import imp\n" + FIXED}
    )
    repo.day = "2025-01-01"
    repo.git("commit", "--amend", "--no-edit")
    assert repo.task().environment.startswith("python3.11")


def test_a_python_that_cannot_be_had_is_named(repo):
    repo.with_calc({"pyproject.toml": FLIT + "requires-python = '>=3.29'"}).fix()
    done = cli("harvest", repo.path, "--taskset", repo.taskset)
    assert (done.returncode, "needs Python >=3.29" in done.stderr) == (3, True)
    assert repo.verdict()["status"] == "error"


def test_variables_and_a_prepare_command(repo, tmp_path):
    test = "import os\ndef test_ready():\n    assert (open('built').read(), os.environ['MODE']) == ('x\\n', '010')\n"
    repo.with_calc({"tests/test_ready.py": test}).fix()
    repo.settings("prepare: echo x >> built\nvariables: {MODE: 010}")
    task = repo.task()
    assert "tests/test_ready.py::test_ready" in task.pass_to_pass
    assert "built" not in repo.snapshot(task)
    assert b"built" not in (repo.folder(task) / "solution.patch").read_bytes()


@pytest.mark.parametrize(
    ("files", "code"),
    [
        (
            {".env.example": "# Copy me\nMODE='dev'\nAPI_TOKEN=\n"},
            "import os; os.environ['API_TOKEN']; assert os.environ['MODE'] == 'dev'",
        ),
        ({"tox.ini": "[testenv]\nsetenv =\n  MODE = ci\n"}, "import os; assert os.environ['MODE'] == 'ci'"),
        ({"local.py.example": "DEBUG = True"}, "import local"),
        ({".gitignore": "/data\n*.pyc\n"}, "import sqlite3; sqlite3.connect('data/db')"),
    ],
    ids=["env", "tox", "sample", "folder"],
)
def test_an_application_is_set_up_as_its_errors_ask(repo, files, code):
    repo.with_calc({**files, "settings.py": code, "tests/conftest.py": "import settings"}).fix()
    task = repo.task()
    assert (task.fail_to_pass, task.pass_to_pass) == ((ADD,), (DOUBLE,))


def test_a_package_that_cannot_be_imported_is_our_error_and_no_rejection(repo, dep):
    row = needing(repo, dep, {"requirements.txt": "DEP>=2"}).verdict()
    assert (row["status"], f"The installed `{dep}` cannot be imported" in row["reason"]) == ("error", True)


def test_a_missing_server_is_our_error_and_names_the_setting(calc):
    connect = "    import socket; idle = socket.socket(); idle.bind(('127.0.0.1', 0)); socket.create_connection(idle.getsockname())\n"
    calc.fix({"tests/test_calc.py": NEW_TEST + connect})
    assert "start it with `service`" in calc.verdict()["reason"]


def test_a_service_such_as_postgresql(repo, bubblewrap):
    if not (found := glob.glob("/usr/lib/postgresql/*/bin/initdb")):
        unavailable("PostgreSQL is not installed")
    tools = os.path.dirname(found[0])
    test = """
        import psycopg, calc
        def test_sql():
            with psycopg.connect("host=127.0.0.1 user=postgres") as db:
                db.execute("create table fresh (n int)")
                assert db.execute("select 2 + 3").fetchone() == (calc.add(2, 3),)
    """
    repo.with_calc({"requirements.txt": "psycopg[binary]"}).commit({"calc.py": FIXED, "tests/test_sql.py": test})
    repo.settings(f"""
        service: |
          {tools}/initdb -U postgres --no-sync /tmp/db
          {tools}/pg_ctl -D /tmp/db -o "-k /tmp" --wait start
    """)
    assert repo.task().fail_to_pass == ("tests/test_sql.py::test_sql",)


@pytest.mark.parametrize("where", ["variable", "netrc"])
def test_a_private_index_with_a_password_and_no_dates(repo, sandbox, index, tmp_path, where):
    password, name = f"p@ss/{uuid.uuid4().hex}", f"private{uuid.uuid4().hex[:10]}"
    index.login = f"builder:{password}"
    index.add(name, "1.0", {f"{name}.py": ""}, day=None)
    needing(repo, name, {"requirements.txt": f"--extra-index-url {index.url}\nDEP\n"})
    harvest = ("harvest", repo.path, "--taskset", repo.taskset, "--sandbox", sandbox.backend.name)
    refused = cli(*harvest, UV_INDEX=index.url.replace("//", f"//builder:{quote(password, safe='')}-wrong@"))
    assert (refused.returncode, "netrc" in refused.stderr) == (3, True)
    if where == "netrc":
        write(tmp_path, {"netrc": f"machine 127.0.0.1 login builder password {password}\n"})
        done = cli(*harvest, UV_INDEX="", NETRC=str(tmp_path / "netrc"))
    else:
        done = cli(*harvest, UV_INDEX=index.url.replace("//", f"//builder:{quote(password, safe='')}@"))
    assert done.returncode == 0
    task = repo.task()
    assert (repo.pins(task)[name], repo.pins(task)["pytest"]) == ("1.0", "8.3.4")  # the public packages keep the date
    secret = password.rpartition("/")[2]
    assert secret not in refused.stdout + refused.stderr + done.stdout + done.stderr
    assert subprocess.run(["grep", "-rlF", secret, repo.taskset, os.environ["TASKMINE_CACHE"]]).returncode == 1
    runtime = sandbox.runtime(task.environment.removeprefix("python").partition("-")[0])
    with sandbox.open(
        SandboxSpec(runtime, volumes={"/opt/cache": f"packages-{runtime.platform.replace('/', '-')}"}, installer=True)
    ) as session:
        assert (
            session.run(f"grep -rlF {name} /opt/cache >/dev/null && ! grep -rlsF {secret} /opt /etc /root /home").status
            == 0
        )


def test_an_index_with_a_private_certificate_authority(repo, sandbox, tmp_path):
    name = f"private{uuid.uuid4().hex[:10]}"
    with closing(Index(private_authority(tmp_path))) as index:
        index.add(name, "1.0", {f"{name}.py": ""})
        needing(repo, name, {"requirements.txt": "DEP"})
        write(tmp_path, {"pip.conf": f"[global]\nextra-index-url = {index.url}\ncert = {tmp_path}/ca.pem\n"})
        harvest = ("harvest", repo.path, "--taskset", repo.taskset, "--sandbox", sandbox.backend.name)
        assert cli(*harvest, PIP_CONFIG_FILE=str(tmp_path / "pip.conf")).returncode == 0
    assert repo.pins(repo.task())[name] == "1.0"


def test_an_index_behind_a_proxy(repo, index, dep, monkeypatch):
    for name in ("NO_PROXY", "no_proxy", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTP_PROXY", index.url.removesuffix("/simple"))
    with closing(Index()) as empty:  # It lacks the package, so only the proxy can supply it.
        monkeypatch.setenv("UV_INDEX", empty.url)
        assert repo.pins(needing(repo, dep, {"requirements.txt": "DEP"}).task())[dep] == "1.5"


def test_system_packages_are_added_to_the_image(repo, docker_sandbox):
    test = "import subprocess\ndef test_bc():\n    assert subprocess.check_output('bc', input=b'2+3\\n') == b'5\\n'\n"
    repo.with_calc({"tests/test_bc.py": test}).fix()
    repo.settings("system_packages: bc")
    assert "tests/test_bc.py::test_bc" in repo.task(sandbox="docker").pass_to_pass


def test_an_index_that_is_down_is_our_error_and_is_retried(calc, index, monkeypatch):
    calc.fix()
    index.close()
    assert calc.verdict()["reason"].startswith("machinery: Packages could not be fetched")
    monkeypatch.delenv("UV_INDEX")
    assert calc.verdict()["status"] == "ready"


def test_a_copied_task_set_rebuilds_from_its_locks(repo, index, dep, tmp_path, monkeypatch):
    task = needing(repo, dep, {"pyproject.toml": FLIT + "dependencies = ['DEP']"}).task()
    shutil.rmtree(repo.path)
    monkeypatch.setenv("TASKMINE_CACHE", str(tmp_path / "empty"))
    assert repo.grade(task).passed
    taskmine.clean()
    index.remove(dep, "1.5")
    grade = repo.grade(task)
    assert (grade.verdict, f"{dep}==1.5" in grade.detail) == ("error", True)
    taskmine.clean()
