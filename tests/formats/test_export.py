"""Exports as files. Harbor and swebench run them in test_outside_tools.py."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import tomli
from hypothesis import given, settings
from hypothesis import strategies as st

import taskmine
from taskmine.core import documents
from taskmine.core.patches import apply_patch
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import EXECUTABLE, LINK, File
from taskmine.formats.carried import files
from taskmine.formats.carried.swebench_log import parser_safe_id
from taskmine.formats.text_patches import text_patch
from taskmine.tasks.records import exposures
from taskmine.tasks.rules import verdict
from taskmine.tasks.rules.overlay import overlay
from tests.support.repos import ADD, DOUBLE, Repo, cli, digest_of, write


@pytest.fixture(scope="module")
def mined(tmp_path_factory, own_cache):
    repo = Repo(tmp_path_factory.mktemp("mined")).with_calc()
    repo.fix()
    return repo, repo.task()


@pytest.fixture
def taskset_folder(mined, tmp_path, monkeypatch):
    """A task set with the tasks `one` and `two`. The current folder is beside it, and is empty."""
    repo, task = mined
    shutil.copytree(repo.taskset / "environments", tmp_path / "taskset/environments")
    for name in ("one", "two"):
        add_task(tmp_path / "taskset", repo.folder(task), name)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("TASKMINE_TASKSET", str(tmp_path / "taskset"))
    monkeypatch.setenv("TASKMINE_IMAGE", "base:{python}")
    return tmp_path / "taskset"


def add_task(taskset, original, name):
    documents.amend(shutil.copytree(original, taskset / "tasks" / name) / "task.yaml", {"id": name})


def configuration(name="one"):
    return tomli.loads(Path("out", name, "task.toml").read_text())


def test_the_agent_is_given_nothing_of_the_fix(taskset_folder, mined):
    taskmine.export_harbor("out")
    task = mined[1]
    paths = [path for path in Path("out/one/environment").rglob("*") if path.is_file()]
    with tarfile.open("out/one/environment/taskmine/start.tar.gz") as archive:
        seen = b"".join(archive.extractfile(member).read() for member in archive)
    seen += b"".join(path.read_bytes() for path in [*paths, Path("out/one/instruction.md")])
    assert b"return a - b" in seen
    for secret in ("a + b", "test_add", task.fix_commit[:10], task.base_commit[:10], "taskmine-canary"):
        assert secret.encode() not in seen
    assert "taskmine-canary" in configuration()["metadata"]["canary"]
    assert configuration()["agent"] == {"timeout_sec": 900, "user": "agent"}
    assert f"ARG BASE=base:{task.environment[6:10]}\n" in Path("out/one/environment/Dockerfile").read_text()


def test_an_export_carries_our_own_rules_and_all_that_its_programs_import(taskset_folder):
    taskmine.export_harbor("out")
    rules = Path("out/one/tests/taskmine/taskmine/tasks/rules/verdict.py")
    assert rules.read_bytes() == Path(verdict.__file__).read_bytes()
    for image, program in (("environment", "work_tree"), ("tests", "verifier")):
        command = [sys.executable, "-BES", "-c", f"import taskmine.formats.carried.{program}"]
        done = subprocess.run(command, cwd=f"out/one/{image}/taskmine", capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")


def test_network_forms(taskset_folder):
    taskmine.export_harbor("out")
    assert configuration()["environment"]["network_mode"] == "no-network"
    taskmine.export_harbor("out", overwrite=True, allowed_hosts=["API.example.com", "*.example.org", "192.0.2.0/24"])
    assert configuration()["environment"]["network_mode"] == "allowlist"
    assert configuration()["environment"]["allowed_hosts"] == ["*.example.org", "192.0.2.0/24", "api.example.com"]
    assert configuration()["verifier"]["environment"]["network_mode"] == "no-network"
    taskmine.export_harbor("out", overwrite=True, compose=True)
    assert "network_mode" not in configuration()["environment"]
    for folder in ("environment", "tests"):
        assert "network_mode: none" in Path("out/one", folder, "docker-compose.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--task-ids", "one,one"], "named twice"),
        (["--task-ids", "one", "--task-ids", "three"], "no task three"),
        (["--task-ids", "../one"], "not a usable id"),
        (["--task-ids", ""], "not a usable id"),
        (["--limit", "0"], "would export nothing"),
        (["--allow-host", "https://example.com/v1"], "not a host"),
        (["--allow-host", "example.com", "--compose"], "no network at all"),
        (["--image", "base\nRUN true"], "not the name of an image"),
    ],
)
def test_bad_usage_writes_nothing(taskset_folder, arguments, message):
    done = cli("export", "harbor", "deep/out", *arguments)
    assert (done.returncode, os.listdir()) == (2, [])
    assert message in done.stderr
    assert not exposures.read(TaskSet(taskset_folder))


@pytest.mark.parametrize(("names", "message"), [(["One"], "would both be exported as one"), (["a.b", "a_b"], "as a-b")])
def test_ids_that_collide_once_normalised(taskset_folder, names, message):
    for name in names:
        add_task(taskset_folder, taskset_folder / "tasks/one", name)
    with pytest.raises(taskmine.InputError, match=message):
        taskmine.export_harbor("out")
    assert os.listdir() == []


def test_a_folder_whose_record_has_another_id_is_refused(taskset_folder):
    documents.amend(taskset_folder / "tasks/two/task.yaml", {"id": "one"})
    with pytest.raises(taskmine.InputError, match="has the id one"):
        taskmine.export_swebench("out.jsonl")
    assert os.listdir() == []


@pytest.mark.parametrize(("export", "target"), [("export_harbor", "out"), ("export_swebench", "out.jsonl")])
def test_same_bytes_and_a_late_failure_leaves_them(taskset_folder, export, target):
    export = getattr(taskmine, export)
    export(target)
    before, listing = digest_of("."), sorted(os.listdir())
    with pytest.raises(taskmine.InputError, match="--overwrite"):
        export(target)
    again = export(target, overwrite=True)
    assert (again.added, again.removed, again.changed, digest_of(".")) == ((), (), (), before)
    write(taskset_folder, {"tasks/two/hidden/tests/test_calc.py": "edited"})
    with pytest.raises(taskmine.InputError, match="does not match its digest"):
        export(target, overwrite=True)
    assert (digest_of("."), sorted(os.listdir())) == (before, listing)


def test_overwrite_reports_changes_and_keeps_what_is_not_ours(taskset_folder):
    taskmine.export_harbor("out")
    theirs = {"dataset.toml": "[dataset]\n", "jobs/a/result.json": "{}"}
    write("out", theirs)
    add_task(taskset_folder, taskset_folder / "tasks/one", "three")
    documents.amend(taskset_folder / "tasks/one/task.yaml", {"prompt": "Sums come out wrong for any two numbers."})
    done = cli("export", "harbor", "out", "--overwrite", "--task-ids", "one,three", "--json")
    result = json.loads(done.stdout)
    assert (result["added"], result["removed"], result["changed"]) == (["three"], ["two"], ["one"])
    assert sorted(os.listdir("out")) == ["dataset.toml", "jobs", "one", "taskmine-manifest.json", "three"]
    assert {name: Path("out", name).read_text() for name in theirs} == theirs
    assert [(e.task, e.to) for e in exposures.read(TaskSet(taskset_folder))][-2:] == [
        ("one", "harbor"),
        ("three", "harbor"),
    ]


def test_what_is_not_ours_is_never_replaced(taskset_folder):
    write(".", {"out/notes.txt": "mine", "file": "mine", "data.jsonl": '{"mine": 1}\n'})
    before = digest_of(".")
    for target in ("out", "file", "file/below", ".", taskset_folder):
        with pytest.raises(taskmine.InputError):
            taskmine.export_harbor(target, overwrite=True)
    for target in ("data.jsonl", "tasks.txt"):
        with pytest.raises(taskmine.InputError):
            taskmine.export_swebench(target, overwrite=True)
    assert digest_of(".") == before


def test_an_export_that_was_killed_while_swapping_loses_nothing(taskset_folder, monkeypatch):
    taskmine.export_harbor("out")
    write("out", {"dataset.toml": "mine"})
    rename = Path.rename
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):

        def interrupted(path, target):
            rename(path, target)
            raise KeyboardInterrupt

        patched.setattr(Path, "rename", interrupted)
        taskmine.export_harbor("out", overwrite=True)
    assert not Path("out").exists()
    assert taskmine.export_harbor("out", overwrite=True).kept == ("dataset.toml",)
    assert (os.listdir(), Path("out/dataset.toml").read_text()) == (["out"], "mine")


def test_limit_and_twins(taskset_folder):
    taskmine.twin(["one"])
    assert taskmine.export_harbor("out", limit=1, twins=True).tasks == ("one", "one-twin-1")
    entry = json.loads(Path("out/taskmine-manifest.json").read_text())["tasks"]["one-twin-1"]
    assert (entry["task"], entry["twin_of"]) == ("one-twin-1", "one")


def test_a_task_of_seven_keys_is_exported_without_its_history(taskset_folder, monkeypatch):
    folder = taskset_folder / "tasks/bare"
    write(folder, {"hidden/test_calc.py": (taskset_folder / "tasks/one/hidden/tests/test_calc.py").read_bytes()})
    keys = f"id: bare\nprompt: Fix add.\nsource: s\nbase_commit: c\nfail_to_pass: ['{ADD}']\npass_to_pass: []\nbudget: {{}}\n"
    write(folder, {"task.yaml": keys})
    with tarfile.open(folder / "start.tar.gz", "w:gz") as archive:
        archive.add(
            write(taskset_folder.parent / "start", {"calc.py": "def add(a, b): pass\ndouble = 1\n", ".git/HEAD": "x"}),
            ".",
        )
    taskmine.export_harbor("out", ids=["bare"])
    with tarfile.open("out/bare/environment/taskmine/start.tar.gz") as archive:
        assert archive.getnames() == ["calc.py"]
    assert "pytest==" in Path("out/bare/tests/requirements.lock").read_text()
    assert not Path("out/bare/solution").exists()


def test_an_image_known_only_by_a_local_id_must_be_named(taskset_folder, monkeypatch):
    monkeypatch.delenv("TASKMINE_IMAGE")
    documents.amend(next(taskset_folder.glob("environments/*/environment.yaml")), {"image": "sha256:" + "0" * 64})
    with pytest.raises(taskmine.InputError, match="--image"):
        taskmine.export_harbor("out")
    assert os.listdir() == []


def test_an_instance_has_the_classic_fields(taskset_folder):
    documents.amend(taskset_folder / "tasks/one/task.yaml", {"prompt": "Ein Café\u2028rechnet falsch."})
    taskmine.export_swebench("out.jsonl", ids=["one"])
    (row,) = map(json.loads, Path("out.jsonl").read_bytes().decode("ascii").splitlines())
    assert (json.loads(row["FAIL_TO_PASS"]), json.loads(row["PASS_TO_PASS"])) == ([ADD], [DOUBLE])
    assert "+    return a + b" in row["patch"] and "test_add" not in row["patch"]
    assert "+def test_add" in row["test_patch"]
    assert row["problem_statement"] == "Ein Café\u2028rechnet falsch."
    assert f"--tag {row['image']} one\n" in Path("out.images/build.sh").read_text()


def test_a_json_file_holds_a_list(taskset_folder):
    for _ in range(2):
        taskmine.export_swebench("out.json", overwrite=True)
    assert [row["instance_id"] for row in json.loads(Path("out.json").read_bytes())] == ["one", "two"]


def test_ids_that_the_log_parser_would_alter_are_encoded():
    assert parser_safe_id("t.py::test[a b-é]") == "t.py::test[a b-é]"
    assert parser_safe_id("t.py::test[a  b]") == "t.py::test%5Ba%20%20b%5D"
    assert parser_safe_id("t.py::test[1m]") == "t.py::test%5B1m%5D"


_FILES = st.builds(File.of, st.sampled_from([b"", b"a\r\n", b"caf\xe9\n" * 40, b"\0\xff", "é".encode()]))
_FILES |= st.sampled_from([File.of(b"\xe9\n", EXECUTABLE), File.of(b"target", LINK)])
_TREES = st.dictionaries(st.sampled_from(["a", "b c", "d/é", "d/\udce9"]), _FILES, max_size=3)


@settings(max_examples=30)
@given(_TREES, _TREES)
def test_any_change_survives_as_text(old, new):
    assert apply_patch(old, text_patch(old, new).encode()) == new
    changes = json.loads(json.dumps(files.pack(new, old)))
    written = {path: File.of(file.data, file.mode) for path, file in files.unpack(changes).items()}
    assert overlay(old, written, changes) == new
