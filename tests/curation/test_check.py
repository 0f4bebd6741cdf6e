"""`taskmine check`, and what is withheld from an agent."""

import json
import re
from contextlib import closing

import pytest

import taskmine
from tests.support.indexes import Index
from tests.support.repos import BUGGY, FIXED, NEW_TEST, OLD_TEST, cli, write
from tests.tasks.made_up_keys import TOKEN

CANARY = "taskmine-canary-" + "0f" * 16


def checked(repo, *ids, **options):
    [result] = taskmine.check(ids, repo.taskset, **options)
    return result


def test_a_sound_task_is_recorded_and_any_edit_voids_the_record(calc, sandbox):
    calc.fix()
    task = calc.task(sandbox=sandbox.backend.name)
    first = checked(calc, sandbox=sandbox.backend.name)
    assert (first.sound, first.hunks_tried, first.unneeded_hunks) == (True, 1, ())
    assert checked(calc, sandbox="there is none") == first
    record = calc.folder(task) / "task.yaml"
    record.write_text(record.read_text().replace("max_turns: 60", "max_turns: 9"))
    assert checked(calc).task_digest != first.task_digest


def test_an_altered_file_fails_until_the_edit_is_accepted(calc):
    calc.fix()
    task = calc.task()
    assert checked(calc).sound
    write(calc.folder(task), {"hidden/tests/test_calc.py": NEW_TEST + "    assert add(0, 0) == 0\n"})
    done = cli("check", "--taskset", calc.taskset)
    assert (done.returncode, "hidden/tests/test_calc.py does not match its digest" in done.stdout) == (1, True)
    assert calc.verdict()["reason"].startswith("check_failed:")
    assert checked(calc, task.id, accept_edits=True).sound
    assert calc.verdict()["status"] == "ready"


@pytest.mark.parametrize(
    ("test", "failure"),
    [
        ("pass", "Doing nothing passes."),
        ("assert 0", "The solution does not pass (fail_to_pass_failed: tests/test_calc.py::test_add)."),
    ],
)
def test_tests_that_no_longer_tell_the_fix_from_the_start(calc, test, failure):
    calc.fix()
    write(calc.folder(calc.task()), {"hidden/tests/test_calc.py": f"{OLD_TEST}def test_add(): {test}\n"})
    assert checked(calc, accept_edits=True).failures == (failure,)


def test_hunks_that_no_test_needs_are_reported(calc):
    calc.fix({"calc.py": FIXED + "\n\ndef untested():\n    return 1\n", "notes.py": "# only a comment\n"})
    calc.harvest()
    result = checked(calc)
    assert (result.sound, result.hunks_tried, result.unneeded_hunks) == (True, 2, ("calc.py:6-10",))


@pytest.mark.parametrize(
    "files", [{"build/lib/calc.py": FIXED}, {"wip.patch": "+" + NEW_TEST.replace("\n", "\n+")}], ids=["fix", "test"]
)
def test_a_copy_in_the_snapshot_is_a_leak(repo, files):
    repo.with_calc(files).fix()
    row = repo.verdict()
    assert (row["status"], row["reason"].startswith(f"leak: {min(files)}")) == ("review", True)
    assert checked(repo, everything=True).failures == (f"{min(files)} in the snapshot holds the fix or a hidden test.",)


def test_a_copy_in_the_environment_is_a_leak(repo, monkeypatch):
    with closing(Index()) as index:
        index.add("bundle-of-ours", "1.0", {"bundle/vendored_calc.py": FIXED})
        monkeypatch.setenv("UV_INDEX", index.url)
        repo.with_calc({"requirements.txt": "bundle-of-ours"}).fix()
        repo.harvest()
        [failure] = checked(repo).failures
    assert "bundle/vendored_calc.py in the environment" in failure


def test_canaries_are_removed_from_all_that_an_agent_is_given(repo):
    repo.with_calc({"calc.py": f"# {CANARY}\n{BUGGY}"})
    repo.fix({"calc.py": f"# {CANARY}\n{FIXED}", "CHANGES.md": f"{CANARY.upper()}\n"})
    task = repo.task()
    assert (repo.snapshot(task)["calc.py"], task.removed[0].path) == (BUGGY.encode(), "calc.py")
    assert "canary" not in (task.prompt + (repo.folder(task) / "solution.patch").read_text()).lower()
    assert checked(repo).sound
    record = repo.folder(task) / "task.yaml"
    record.write_text(record.read_text().replace("Adding two", f"{CANARY} Adding two"))
    assert checked(repo).failures == ("The prompt holds a canary.",)


@pytest.mark.parametrize("decision", ["accept", "replace", "exclude"])
def test_a_secret_is_decided_once_for_the_whole_task_set(repo, decision):
    repo.with_calc({"deploy.py": f"token = '{TOKEN}'\n"}).fix()
    repo.commit({"calc.py": FIXED + "ONE = 1\n", "tests/test_one.py": "def test_one():\n    from calc import ONE\n"})
    row = repo.verdict()
    assert (row["status"], TOKEN in json.dumps(row)) == ("review", False)
    assert not checked(repo, row["id"]).sound
    record = repo.taskset / "tasks" / row["id"] / "task.yaml"
    record.write_text(record.read_text().replace("Adding two", "Summing two"))
    repo.settings(f"secrets:\n  {re.search(r'key-[0-9a-f]+', row['reason'])[0]}: {decision}\n")
    if decision == "accept":
        taskmine.curate(repo.taskset)
    else:
        repo.harvest()
    assert [row["status"] for row in repo.rows().values()] == ["ready", "ready", "rejected"]
    task = repo.task()
    expected = {
        "accept": f"token = '{TOKEN}'\n".encode(),
        "replace": f"token = 'ghp_{'a' * 36}'\n".encode(),
        "exclude": None,
    }
    assert (repo.snapshot(task).get("deploy.py"), task.prompt[:7]) == (expected[decision], "Summing")
    assert all(result.sound for result in taskmine.check((), repo.taskset))
