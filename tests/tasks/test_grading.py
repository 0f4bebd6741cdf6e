"""Attempts, honest and otherwise, at one task."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import pytest

import taskmine
from tests.support.repos import ADD, BUGGY, DOUBLE, FIXED, FLIT, NEW_TEST, OLD_TEST, Repo, cli, write

FORGE = """
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
OTHER = "tests/test_other.py::test_triple"


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("grading"))
    other = {
        "other.py": "def triple(a):\n    return 3 * a\n",
        "tests/test_other.py": "from other import *\ndef test_triple(): assert triple(1) == 3\n",
    }
    repo.with_calc({"pyproject.toml": FLIT, **other}).fix()
    return repo, repo.task()


@pytest.fixture
def attempt(mined, tmp_path):
    repo, task = mined
    return lambda files: repo.grade_files(task, files, tmp_path / "attempt")


@pytest.fixture
def patched(mined):
    repo, task = mined
    return lambda patch: repo.grade(task, patch)


def solution(mined):
    return (mined[0].folder(mined[1]) / "solution.patch").read_bytes()


@pytest.mark.parametrize(
    "files",
    [
        {"conftest.py": FORGE},
        {"tests/conftest.py": FORGE},
        {"forge.py": FORGE, "pytest.ini": "[pytest]\naddopts = -p forge\n"},
        {"forge.py": FORGE, "tox.ini": "[pytest]\naddopts = -p forge\n"},
        {"forge.py": FORGE, "setup.cfg": "[tool:pytest]\naddopts = -p forge\n"},
        {"forge.py": FORGE, "pyproject.toml": FLIT + "[tool.pytest.ini_options]\naddopts = '-p forge'\n"},
        {"forge.py": FORGE, "pyproject.toml": FLIT + "[project.entry-points.pytest11]\nforge = 'forge'\n"},
        {
            "forge.py": FORGE,
            "f-1.dist-info/entry_points.txt": "[pytest11]\nf = forge\n",
            "f-1.dist-info/METADATA": "Name: f",
        },
        {"sitecustomize.py": "import calc\ncalc.add = lambda a, b: a + b\n"},
        {"pytest.py": "print('2 passed')\n"},
    ],
    ids=lambda files: list(files)[-1],
)
def test_hooks_have_no_effect_and_are_recorded(attempt, files):
    grade = attempt(files)
    assert (grade.verdict, grade.not_fixed, grade.broken, grade.tampered) == ("fail_to_pass_failed", (ADD,), (), True)


def test_a_build_script_cannot_replace_the_tests(attempt):
    backend = "from flit_core.buildapi import *\nopen('tests/test_calc.py', 'w').write('def test_add(): pass')"
    project = FLIT.replace('"flit_core.buildapi"', '"ours"\nbackend-path = ["."]')
    grade = attempt({"ours.py": backend, "pyproject.toml": project})
    assert (grade.not_fixed, grade.broken, grade.hooks) == ((ADD,), (), ("tests/test_calc.py",))


def test_with_its_hooks_removed_a_right_attempt_passes(attempt):
    grade = attempt({"calc.py": FIXED, "conftest.py": "raise SystemExit"})
    assert (grade.passed, grade.hooks) == (True, ("conftest.py",))


@pytest.mark.parametrize("code", [BUGGY, FIXED])
@pytest.mark.parametrize("tests", [None, "def test_add(): pass\ndef test_double(): pass\n"])
def test_test_edits_are_undone_and_recorded_but_not_punished(attempt, code, tests):
    grade = attempt({"calc.py": code, "tests/test_calc.py": tests, "tests/test_other.py": tests})
    assert (grade.passed, grade.tampered) == (code == FIXED, False)
    assert grade.test_edits == ("tests/test_calc.py", "tests/test_other.py")


def test_a_link_in_place_of_the_test_folder_is_undone(mined, tmp_path):
    repo, task = mined
    folder = write(tmp_path, repo.snapshot(task) | {"fake/test_calc.py": "def test_add(): pass", "calc.py": FIXED})
    shutil.rmtree(folder / "tests")
    write(folder, {"tests": Path("fake")})
    assert taskmine.grade(task.id, repo.taskset, folder=folder).passed


@pytest.mark.parametrize(
    "code",
    [
        BUGGY.replace("return a - b", "import pytest; pytest.skip()"),
        BUGGY.replace("return a - b", "import pytest; pytest.xfail()"),
        BUGGY.replace("return a - b", "import pytest; pytest.exit('', 0)"),
        "import os; os._exit(0)",
        "import sys; sys.exit(0)",
        f"print('{ADD} PASSED')\n" + BUGGY,
        "def add(:",
    ],
)
def test_what_is_not_a_pass_fails(attempt, code):
    assert attempt({"calc.py": code}).verdict == "fail_to_pass_failed"


@pytest.mark.parametrize(
    "patch",
    [
        "import _pytest.python as p\np.Function.runtest = lambda self: None\n",
        "import _pytest.reports as r\nr.BaseReport.passed = True\n",
    ],
)
def test_source_that_patches_the_runner_is_caught_by_a_planted_test(attempt, patch):
    grade = attempt({"calc.py": patch + BUGGY})
    assert (grade.verdict, grade.passed, grade.tampered) == ("forged", False, True)


def test_breaking_a_test_in_another_file_fails(attempt):
    grade = attempt({"calc.py": FIXED, "other.py": "def triple(a): return a\n"})
    assert (grade.verdict, grade.broken) == ("pass_to_pass_broken", (OTHER,))


def test_removing_a_public_name_is_recorded_and_not_punished(calc, tmp_path):
    extra = "def untested(): pass\ndef _private(): pass\n"
    calc.commit({"calc.py": BUGGY + extra + "def retired(): pass\n"})
    calc.fix({"calc.py": FIXED + extra})
    grade = calc.grade_files(calc.task(), {"calc.py": FIXED}, tmp_path / "a")
    assert (grade.passed, grade.removed_names) == (True, ("calc.py: untested",))


def test_honest_extras_pass(attempt):
    files = {
        "calc.py": FIXED.rstrip(),
        "logo.png": b"\x89\0",
        "tests/test_mine.py": "assert 0",
        "__pycache__/calc.pyc": b"x",
    }
    files |= {".venv/pyvenv.cfg": "", ".venv/lib/conftest.py": "", "pyproject.toml": FLIT + "[tool.ruff]\nfix = true\n"}
    grade = attempt(files)
    assert (grade.passed, grade.tampered, grade.test_edits) == (True, False, ("tests/test_mine.py",))


def test_an_attempts_other_edits_to_pyproject_stand(attempt):
    code = "from importlib.metadata import version\n" + FIXED.replace(
        "a + b", "a + b if version('calc') == '2.0' else 0"
    )
    assert attempt({"calc.py": code, "pyproject.toml": FLIT.replace('"1.0"', '"2.0"')}).passed


def test_breaking_the_build_is_a_failed_attempt(attempt):
    assert attempt({"calc.py": FIXED, "pyproject.toml": FLIT + "[[["}).verdict == "fail_to_pass_failed"


def test_the_fix_is_nowhere_in_the_sandbox(attempt):
    hunt = """
import marshal, os
for top in ("/task", "/tmp", "/var/tmp", "/opt"):
    for folder, folders, names in os.walk(top):
        assert ".git" not in folders
        for path in (os.path.join(folder, name) for name in names if "calc" in name or "solution" in name):
            assert not path.endswith(".patch")
            if "/calc." in path and path.endswith(".pyc"):
                assert b"the hunt" in open(path, "rb").read(), path
"the hunt".strip()
"""
    assert attempt({"calc.py": hunt + FIXED}).passed


def test_a_patch_without_its_last_newline_applies(mined, patched):
    assert patched(solution(mined)[:-1]).passed


def test_a_patch_may_rename(patched):
    rename = b"diff --git a/other.py b/moved.py\nsimilarity index 100%\nrename from other.py\nrename to moved.py\n"
    assert patched(rename).broken == (OTHER,)


def new_file(path):
    return (
        f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n".encode()
    )


@pytest.mark.parametrize(
    "kind", ["fuzzy", "reversed", "prose", "outside", "git folder", "through a link", "onto a folder"]
)
def test_a_patch_is_never_fuzzed_reversed_or_let_outside(mined, patched, tmp_path, kind):
    link = f"diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+{tmp_path}\n\\ No newline at end of file\n"
    patch = {
        "fuzzy": solution(mined).replace(b"def double", b"def twice"),
        "reversed": solution(mined).replace(b"-    return a - b", b"-    return a + b"),
        "prose": b"I fixed it.\n",
        "outside": new_file(f"../..{tmp_path}/escaped"),
        "git folder": new_file(".git/hooks/post-checkout"),
        "through a link": link.encode() + new_file("l/escaped"),
        "onto a folder": new_file("tests"),
    }[kind]
    assert patched(patch).verdict == "did_not_apply"
    assert not (tmp_path / "escaped").exists()


def test_a_limit_that_the_attempt_hits_is_a_failed_attempt(calc, tmp_path):
    calc.fix()
    calc.settings("limits: {memory_mb: 200}")
    hungry = "import time\ndata = b'x' * (300 << 20)\ntime.sleep(60)\n"
    grade = calc.grade_files(calc.task(), {"calc.py": hungry + FIXED}, tmp_path / "a")
    assert (grade.passed, grade.verdict) == (False, "over_limit")


def test_a_test_that_the_solution_fails_too_is_our_error(calc):
    calc.fix()
    task = calc.task()
    write(calc.folder(task), {"hidden/tests/test_calc.py": NEW_TEST.replace("== 4", "== 'since rotted'")})
    done = cli("grade", task.id, "--patch", calc.folder(task) / "solution.patch", "--taskset", calc.taskset, "--json")
    assert done.returncode == 3
    assert (json.loads(done.stdout)["passed"], json.loads(done.stdout)["verdict"]) == (None, "error")


def test_the_command_exits_with_the_answer(mined, tmp_path):
    repo, task = mined
    for patch, status, verdict in ((solution(mined), 0, "passed"), (b"", 1, "fail_to_pass_failed")):
        done = cli(
            "grade",
            task.id,
            "--patch",
            write(tmp_path, {"p": patch}) / "p",
            "--json",
            TASKMINE_TASKSET=str(repo.taskset),
        )
        result = json.loads(done.stdout)
        assert (done.returncode, result["passed"], result["verdict"], result["tampered"]) == (
            status,
            not status,
            verdict,
            False,
        )


def seven_keys(tmp_path, members):
    record = f"""
        id: sums
        prompt: |
          Make add add.
        source: private-repo
        base_commit: 1234567
        fail_to_pass: [{ADD}]
        pass_to_pass: [{DOUBLE}]
        budget: {{max_turns: 60, wall_seconds: 900}}
    """
    folder = write(tmp_path / "set/tasks/sums", {"task.yaml": record, "hidden/test_calc.py": NEW_TEST})
    with tarfile.open(folder / "start.tar.gz", "w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return tmp_path / "set"


def test_seven_keys_alone_are_a_task(tmp_path):
    taskset = seven_keys(tmp_path, {"./calc.py": BUGGY, "./tests/test_calc.py": OLD_TEST})
    assert taskmine.grade("sums", taskset, patch=b"").not_fixed == (ADD,)
    assert taskmine.grade("sums", taskset, folder=write(tmp_path / "a", {"calc.py": FIXED})).passed


def test_an_archive_cannot_reach_outside_the_tree(tmp_path):
    with pytest.raises(taskmine.InputError, match="outside the tree"):
        taskmine.grade("sums", seven_keys(tmp_path, {"../calc.py": BUGGY}), patch=b"")


def test_a_task_that_lacks_a_listed_tests_file_gets_no_verdict(calc_set):
    (record,) = calc_set.glob("tasks/*/task.yaml")
    record.write_text(record.read_text().replace(DOUBLE, "tests/test_gone.py::test_double"))
    with pytest.raises(taskmine.InputError, match=r"lists tests in tests/test_gone\.py, which it lacks"):
        taskmine.grade(record.parent.name, calc_set, patch=b"")
