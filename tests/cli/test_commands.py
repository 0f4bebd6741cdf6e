"""The command line: bad input, reruns and interruptions."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

import taskmine
from taskmine.core.taskset import TaskSet
from tests.support.repos import FIXED, NEW_TEST, Repo, cli, command, digest_of, write


def assert_refused(done, status, *words):
    """Check that a command exited with this status and one line of error, which holds each of the words."""
    assert (done.returncode, len(done.stderr.splitlines())) == (status, 1), done.stderr
    assert all(word in done.stderr for word in words), done.stderr


def commit_feature(repo, name):
    """Commit a new module with its test, which makes one more task."""
    return repo.commit(
        {f"{name}.py": "X = 1\n", f"tests/test_{name}.py": f"def test_it():\n    from {name} import X\n"}
    )


def test_what_is_not_a_minable_repository(tmp_path):
    def harvest(place, *options):
        return cli("harvest", place, *options, cwd=tmp_path)

    repo = Repo(tmp_path)
    assert_refused(harvest(tmp_path / "absent"), 2, "does not exist")
    assert_refused(harvest(tmp_path), 2, "is not a git repository")
    assert_refused(harvest(f"file://{tmp_path}/absent"), 2, "cannot be fetched")
    assert_refused(harvest(repo.path), 2, "has no commits")
    repo.commit({"src/a.py": ""})
    assert_refused(harvest(repo.path / "src"), 2, "--path")
    assert_refused(harvest(repo.path / "src/a.py"), 2, "is not a git repository")
    assert_refused(harvest(repo.path), 2, "has no tests that taskmine can run")
    repo.with_calc()
    assert_refused(harvest(repo.path, "--commit", "0123abc"), 2, "has no commit 0123abc")
    assert_refused(harvest(repo.path, "--commit", "HEAD", "--last", 1), 2, "cannot be combined")
    assert_refused(harvest(repo.path, "--path", "absent"), 2, "has no folder absent")
    assert_refused(harvest(repo.path, "--since", "last week"), 2, "--since")
    assert_refused(harvest(repo.path, "--taskset", repo.path / "calc.py"), 2, "cannot hold a task set")
    assert not (tmp_path / "taskset").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_line: 10", "did you mean `max_lines`"),
        ("max_lines: many", "`max_lines` is wrong"),
        ("min_lines: 900", "above `max_lines`"),
        ("files:\n\ttest: a", "line 2"),
        ("- a list", "`key: value`"),
        ("jobs: 1\njobs: 2", "duplicate key"),
        ("python: 2.7", "`python` is wrong"),
        ("index_url: https://me:hunter2@example.invalid/simple", "netrc"),
        ("format: 99\nnew_key: 1", "upgrade"),
        (b"prepare: caf\xe9", "save the file as UTF-8"),
    ],
)
def test_broken_settings(calc, text, words):
    calc.settings(text)
    done = cli("harvest", calc.path, "--taskset", calc.taskset)
    assert_refused(done, 2, "taskmine.yaml", words)
    assert "hunter2" not in done.stderr


def test_bad_grading_input(calc):
    assert_refused(cli("grade", "absent", "--patch", os.devnull, "--taskset", calc.taskset), 2, "has no task absent")
    assert_refused(cli("grade", "../x", "--patch", os.devnull), 2, "not a usable id")
    assert_refused(cli("grade", "a"), 2, "--patch or --dir")
    calc.fix()
    task = calc.task()
    snapshot = calc.folder(task) / "start.tar.gz"
    snapshot.write_bytes(snapshot.read_bytes()[:60])
    assert_refused(cli("grade", task.id, "--patch", os.devnull, "--taskset", calc.taskset), 2, "damaged")


@pytest.fixture
def no_bubblewrap(tmp_path):
    """Return environment variables under which git can be found, but neither bubblewrap nor Docker."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    return {"PATH": str(tmp_path / "bin"), "DOCKER_HOST": f"unix://{tmp_path}/no.sock", "TASKMINE_SANDBOX": ""}


def test_no_sandbox(calc, no_bubblewrap):
    calc.fix()
    assert_refused(
        cli("harvest", calc.path, "--taskset", calc.taskset, **no_bubblewrap), 3, "No Docker engine", "bubblewrap"
    )
    assert cli("doctor", **no_bubblewrap).returncode == 3
    assert cli("harvest", calc.path, "--dry-run", **no_bubblewrap).returncode == 0


def test_it_works_in_a_folder_with_modules_named_like_ours(calc):
    calc.fix()
    traps = ("tasks.py", "harvest.py", "sandbox/__init__.py", "workspace/__init__.py")
    folder = write(calc.path.parent / "here", dict.fromkeys(traps, "raise SystemExit(9)"))
    done = cli("harvest", calc.path, cwd=folder, PYTHONPATH=".")
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        0,
        "project: 2 commits -> 1 candidate -> 1 task (1 ready, 0 to review)",
    )


def test_none_of_our_packages_can_be_imported_by_the_code_under_test(repo):
    test = "import importlib.util as u\ndef test_it():\n    assert not any(map(u.find_spec, ['taskmine', 'tasks', 'sandbox', 'outcomes']))\n"
    repo.with_calc({"tests/test_path.py": test}).fix()
    assert "tests/test_path.py::test_it" in repo.task().pass_to_pass


def test_a_dry_run_shows_each_class_and_writes_nothing(calc):
    calc.fix({"README.md": "x"})
    lines = [
        line.split() for line in cli("harvest", calc.path, "--dry-run", "--taskset", calc.taskset).stdout.splitlines()
    ]
    assert lines[2:5] == [["docs", "README.md"], ["source", "calc.py"], ["test", "tests/test_calc.py"]]
    assert not calc.taskset.exists()


def test_a_second_harvest_does_only_what_is_new(calc, no_bubblewrap):
    calc.fix()
    calc.commit({"calc.py": FIXED + "# tidy\n", "tests/test_calc.py": NEW_TEST + "# tidy\n"})
    assert calc.harvest().validated_now == 2
    before = digest_of(calc.taskset)
    assert cli("harvest", calc.path, "--taskset", calc.taskset, **no_bubblewrap).returncode == 0
    assert digest_of(calc.taskset) == before
    commit_feature(calc, "one")
    summary = calc.harvest()
    assert (summary.validated_now, summary.candidates, summary.tasks) == (1, 3, 2)
    calc.settings("variables: {NEW: setting}")
    assert calc.harvest().validated_now == 1  # the rejected one


def test_a_commit_whose_content_the_clone_lacks_does_not_stop_the_others(calc):
    lost = calc.commit({"docs/film.gif": "huge"})
    oid = calc.git("rev-parse", "HEAD:docs/film.gif")
    calc.fix()
    (calc.path / ".git/objects" / oid[:2] / oid[2:]).unlink()
    assert calc.task().unavailable == ("docs/film.gif",)
    assert calc.rows()[lost]["reason"].startswith("unreadable")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_harvest_carries_on_to_the_same_files(calc, tmp_path, how):
    for name in ("one", "two", "three"):
        commit_feature(calc, name)
    taskmine.harvest(calc.path, tmp_path / "unbroken")
    process = subprocess.Popen(
        command("harvest", calc.path, "--taskset", calc.taskset, "--jobs", 1),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a job in the background starts deaf to it
    )
    while len(list(calc.taskset.glob("tasks/*"))) < 2:  # the second is still being packaged
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(how)
    assert b"Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == (-9 if how == signal.SIGKILL else 130)
    assert calc.harvest().validated_now <= 2
    assert digest_of(calc.taskset) == digest_of(tmp_path / "unbroken")


def test_a_torn_ledger_line_loses_nothing(calc):
    calc.fix()
    calc.harvest()
    before, ledger = digest_of(calc.taskset), calc.taskset / "candidates.jsonl"
    ledger.write_bytes(ledger.read_bytes()[:-30])
    calc.harvest()
    after = digest_of(calc.taskset)
    assert after == before


def test_two_writers_do_not_meet(calc):
    with TaskSet(calc.taskset).locked():
        assert_refused(cli("harvest", calc.path, "--taskset", calc.taskset), 2, "Another taskmine command")


def test_the_help_loads_no_api_and_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "taskmine", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "click" in imported
    assert not imported & {"pydantic", "scipy", "jinja2", "docker", "git", "taskmine.core.taskset"}
