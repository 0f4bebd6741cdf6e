"""What a task holds on disk."""

import hashlib
import os
import shutil
import subprocess
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import taskmine
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import File, read_folder
from taskmine.tasks.packaging.task_folder import PackagedFiles, new_task_folder, publish
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.task import StoredTask, Task
from tests.support.repos import (
    ADD,
    BUGGY,
    DOUBLE,
    FIXED,
    FLIT,
    MESSAGE,
    NEW_TEST,
    OLD_TEST,
    Repo,
    cli,
    digest_of,
    write,
)


def test_a_fix_becomes_a_task_and_the_repository_is_only_read(calc, sandbox):
    start, fix = calc.git("rev-parse", "HEAD"), calc.fix({"CHANGES.md": "Sums are right\n"})
    before = digest_of(calc.path)
    task = calc.task(sandbox=sandbox.backend.name)
    assert digest_of(calc.path) == before
    record = YAML(typ="safe").load(calc.folder(task) / "task.yaml")
    assert record["prompt"] == f"{MESSAGE}\n\nWhat goes wrong today:\n- `add(2, 3)` gives `-1`, not `5`.\n"
    assert (record["base_commit"], record["fix_commit"], record["source"]) == (start, fix, "project")
    assert (record["fail_to_pass"], record["pass_to_pass"]) == ([ADD], [DOUBLE])
    assert record["budget"] == {"max_turns": 60, "wall_seconds": 900}
    assert record["validated"]["sandbox"] == sandbox.backend.name
    assert calc.snapshot(task) == {"calc.py": BUGGY.encode(), "tests/test_calc.py": OLD_TEST.encode()}
    assert list(digest_of(calc.folder(task) / "hidden")) == ["tests/test_calc.py"]
    assert b"test_add" not in (calc.folder(task) / "solution.patch").read_bytes()
    assert (calc.rows()[fix]["functions"], calc.rows()[fix]["complexity"]) == ("add", "1")
    assert calc.grade(task, sandbox=sandbox.backend.name).passed
    assert calc.grade(task, b"", sandbox=sandbox.backend.name).verdict == "fail_to_pass_failed"


FILES = PackagedFiles({"calc.py": File.of(BUGGY.encode())}, {"tests/test_calc.py": File.of(NEW_TEST.encode())}, b"")


def test_a_published_task_has_its_prompt_and_the_digest_of_every_other_file(tmp_path):
    taskset = TaskSet(tmp_path)
    task = Task(id="sums", prompt="", source="here", base_commit="0", budget={}, fail_to_pass=(ADD,))
    with new_task_folder(taskset, "sums", FILES) as folder:
        publish(taskset, StoredTask(folder, task, None), "Make add add.", Evidence())
        assert taskset.task_ids() == []
    published = taskmine.load_task("sums", tmp_path)
    on_disk = read_folder(taskset.task("sums").root)
    assert published.prompt == "Make add add."
    others = ("start.tar.gz", "hidden/tests/test_calc.py", "solution.patch", "evidence.json")
    assert published.digests == {path: on_disk[path].oid for path in others}


def test_a_task_that_is_never_published_leaves_no_folder(tmp_path):
    with pytest.raises(AssertionError, match="not published"), new_task_folder(TaskSet(tmp_path), "sums", FILES):
        pass
    assert list(tmp_path.glob("tasks/*")) == []


def test_the_same_commit_gives_the_same_files(calc, tmp_path):
    calc.fix()
    calc.harvest()
    calc.git("clone", "--bare", ".", tmp_path / "again/project.git")
    taskmine.harvest(f"file://{tmp_path}/again/project.git", tmp_path / "second")
    assert digest_of(tmp_path / "second") == digest_of(calc.taskset)


def test_a_shared_environment_is_the_same_in_whichever_order_it_is_met(calc, tmp_path):
    calc.day = "2025-03-05"
    first = calc.fix()
    calc.day = "2025-03-06"
    test = NEW_TEST + "\n\ndef test_one():\n    from calc import ONE\n"
    second = calc.commit({"calc.py": FIXED + "ONE = 1\n", "tests/test_calc.py": test})
    for name, commits in (("forward", (first, second)), ("back", (second, first))):
        for commit in commits:
            taskmine.harvest(calc.path, tmp_path / name, commits=[commit])
        (record,) = (tmp_path / name).glob("environments/*/environment.yaml")
        assert "2025-03-05" in record.read_text()
    assert digest_of(tmp_path / "forward/environments") == digest_of(tmp_path / "back/environments")


def test_the_snapshot_is_the_tree_whatever_its_attributes_say(repo):
    files = {".gitattributes": "tests export-ignore\nv.txt export-subst\n", "v.txt": "$Format:%H$", "run.sh": "true"}
    write(repo.path, files)
    (repo.path / "run.sh").chmod(0o755)
    repo.with_calc({"link": Path("v.txt"), "outside": Path("/etc/passwd")}).fix()
    task = repo.task()
    snapshot = repo.snapshot(task)
    assert (snapshot["v.txt"], snapshot["link"], snapshot["outside"]) == (
        b"$Format:%H$",
        Path("v.txt"),
        Path("/etc/passwd"),
    )
    assert "tests/test_calc.py" in snapshot
    with tarfile.open(repo.folder(task) / "start.tar.gz") as archive:
        assert archive.getmember("run.sh").mode == 0o755


def test_latin1_names_content_and_messages(repo):
    name = os.fsdecode(b"caf\xe9.txt")
    repo.with_calc({name: b"caf\xe9\n", f"tests/{name}": b"old"})
    write(repo.path, {"calc.py": b"# coding: latin-1\n# \xe9\n" + FIXED.encode(), "tests/test_calc.py": NEW_TEST})
    write(repo.path, {name: b"th\xe9\n", f"tests/{name}": None})
    repo.git("-c", "i18n.commitEncoding=latin1", "commit", "-am", os.fsdecode(b"R\xe9pare la somme des nombres"))
    task = repo.task()
    assert (task.prompt.splitlines()[0], task.delete) == ("Répare la somme des nombres", (f"tests/{name}",))
    assert repo.grade(task).passed


def test_renamed_deleted_binary_and_crlf_files(repo):
    crlf = BUGGY.replace("\n", "\r\n").encode()
    repo.with_calc({"calc.py": crlf, "tests/test_gone.py": "def test_gone():\n    pass\n"})
    reads = NEW_TEST + "    assert open('tests/data.bin', 'rb').read() == b'\\0\\xff\\r\\n'\n"
    files = {"tests/test_gone.py": None, "tests/test_calc.py": None, "tests/test_sums.py": reads}
    repo.commit(
        {**files, "calc.py": crlf.replace(b"a - b", b"a + b"), "tests/data.bin": b"\0\xff\r\n", "icon": b"\0\1"}
    )
    task = repo.task()
    assert task.delete == ("tests/test_calc.py", "tests/test_gone.py")
    assert task.fail_to_pass == ("tests/test_sums.py::test_add",)
    assert b"+    return a + b\r\n" in (repo.folder(task) / "solution.patch").read_bytes()
    assert repo.grade(task).passed


def test_submodules_and_large_files_are_filled_in_or_named(repo, tmp_path):
    data = Repo(tmp_path, "data")
    data.commit({"five.txt": "5"})
    repo.git("submodule", "add", data.path, "data")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},absent")
    (repo.path / "absent").mkdir()
    pointers = {}
    for name, content in (("here.bin", b"large"), ("lost.bin", b"never fetched")):
        oid = hashlib.sha256(content).hexdigest()
        pointers[name] = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"
        if name == "here.bin":
            write(repo.path / ".git/lfs/objects", {f"{oid[:2]}/{oid[2:4]}/{oid}": content})
    repo.with_calc({".gitattributes": "*.bin filter=lfs\n", **pointers})
    repo.fix({"tests/test_calc.py": NEW_TEST.replace("== 5", "== int(open('data/five.txt').read())")})
    task = repo.task()
    assert (repo.snapshot(task)["data/five.txt"], repo.snapshot(task)["here.bin"]) == (b"5", b"large")
    assert (task.unavailable, task.fail_to_pass) == (("absent", "lost.bin"), (ADD,))


@pytest.mark.parametrize("marker", ["", "@pytest.mark.xfail(strict=True)\n"])
def test_a_test_committed_red_is_graded_and_cut_out_of_the_snapshot(calc, marker):
    tests = "import pytest\n" + NEW_TEST
    calc.commit({"tests/test_calc.py": tests.replace("def test_add", marker + "def test_add")}, "Show the bug")
    calc.commit({"README.md": "meanwhile"})
    calc.fix({"tests/test_calc.py": tests})
    task = calc.task()
    assert (task.fail_to_pass, task.pass_to_pass) == ((ADD,), (DOUBLE,))
    assert b"test_add" not in calc.snapshot(task)["tests/test_calc.py"]
    assert b"test_double" in calc.snapshot(task)["tests/test_calc.py"]
    assert [(removal.path, removal.test) for removal in task.removed] == [("tests/test_calc.py", "test_add")]
    assert calc.grade(task).passed
    assert not calc.grade(task, b"").passed


def test_a_test_that_only_a_new_fixture_turns_red_stays_in_the_snapshot(repo):
    reads = "from calc import add\ndef test_cases():\n    for a, b, c in eval(open('tests/cases').read()):\n        assert add(a, b) == c\n"
    repo.with_calc({"tests/test_cases.py": reads, "tests/cases": "[(1, 0, 1)]"})
    repo.commit({"calc.py": FIXED, "tests/cases": "[(1, 2, 3)]"})
    task = repo.task()
    assert (task.fail_to_pass, task.removed) == (("tests/test_cases.py::test_cases",), ())


def test_a_task_set_kept_in_the_repository_stays_out_of_snapshots(calc):
    calc.fix()
    calc.harvest()
    shutil.copytree(calc.taskset, calc.path / "evals")
    calc.commit({}, "Keep the task set")
    more = NEW_TEST + "\n\ndef test_one():\n    from calc import ONE\n"
    calc.commit({"calc.py": FIXED + "ONE = 1\n", "tests/test_calc.py": more})
    task = calc.task()
    assert sorted(calc.snapshot(task)) == ["calc.py", "tests/test_calc.py"]
    assert [removal.path for removal in task.removed] == ["evals"]


def test_a_task_set_survives_git(calc, tmp_path):
    calc.fix({"tests/crlf.txt": b"a\r\n", "tests/.gitignore": "*.log\n", "tests/sample.log": "kept"})
    calc.git("add", "--force", "tests/sample.log")
    calc.git("commit", "--amend", "--no-edit")
    task = calc.task()
    keeper = Repo(tmp_path, "keeper")
    keeper.git("config", "core.autocrlf", "true")
    shutil.copytree(calc.taskset, keeper.path / "set")
    keeper.commit({})
    keeper.git("clone", ".", tmp_path / "cloned")
    assert (tmp_path / "cloned/set/tasks" / task.id / "hidden/tests/crlf.txt").read_bytes() == b"a\r\n"
    assert taskmine.grade(task.id, tmp_path / "cloned/set", patch=b"").verdict == "fail_to_pass_failed"


def by_hand(tmp_path, fixed, task_id="sums"):
    start = {"calc.py": BUGGY, "tests/test_calc.py": OLD_TEST, ".gitignore": ".env\n", ".env": "KEY=1"}
    folders = ("--start", write(tmp_path / "a", start), "--fixed", write(tmp_path / "b", start | fixed))
    prompt = write(tmp_path, {"prompt.txt": "\ufeffMake add\r\nadd.\r\n"}) / "prompt.txt"
    return cli("package", *folders, "--prompt-file", prompt, "--id", task_id, "--taskset", tmp_path / "set")


def test_a_hand_written_task(tmp_path):
    assert by_hand(tmp_path, {"calc.py": FIXED, "tests/test_calc.py": NEW_TEST}).returncode == 0
    task = taskmine.load_task("sums", tmp_path / "set")
    assert (task.prompt, task.fail_to_pass, task.pass_to_pass) == ("Make add\nadd.\n", (ADD,), (DOUBLE,))
    with tarfile.open(tmp_path / "set/tasks/sums/start.tar.gz") as archive:
        assert ".env" not in archive.getnames()
    assert "sums\t\treview\tthin_prompt" in (tmp_path / "set/candidates.tsv").read_text()
    again = by_hand(tmp_path, {"calc.py": FIXED, "tests/test_calc.py": NEW_TEST})
    assert (again.returncode, "already has a task" in again.stderr) == (2, True)


def test_a_hand_written_task_that_proves_nothing_is_refused(tmp_path):
    done = by_hand(tmp_path, {"calc.py": FIXED})
    assert (done.returncode, done.stdout) == (
        1,
        "sums is no task. No test that passes with the fix fails without it.\n",
    )
    assert not list((tmp_path / "set").glob("tasks/*"))


def test_the_dockerfile_builds_the_pinned_environment(repo, docker_sandbox):
    repo.with_calc({"pyproject.toml": FLIT}).fix()
    task = repo.task(sandbox="docker")
    import docker

    client = docker.from_env()
    image, _ = client.images.build(
        path=str(repo.taskset / "environments" / task.environment), network_mode="host", rm=True
    )
    try:
        printed = client.containers.run(image, ["pytest", "--version"], network_mode="none", remove=True, stderr=True)
    finally:
        with suppress(docker.errors.APIError):  # an export's image may be built on it
            image.remove(force=True)
    assert printed.decode().split() == ["pytest", repo.pins(task)["pytest"]]


def test_the_solution_applies_with_plain_git(calc, tmp_path):
    calc.fix()
    task = calc.task()
    work = write(tmp_path / "work", calc.snapshot(task))
    subprocess.run(["git", "apply", calc.folder(task) / "solution.patch"], cwd=work, check=True)
    assert (work / "calc.py").read_text() == FIXED
