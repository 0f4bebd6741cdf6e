"""A language that is one small module and a line in the registry works with every command."""

import taskmine
from taskmine.languages.registry import LANGUAGES
from tests.languages import shell_language

CALC = "add() { echo $(($1 - $2)); }\ndouble() { echo $((2 * $1)); }\n"
OLD_TESTS = ". ./calc.sh\ncheck doubles '[ $(double 2) = 4 ]'\n"
NEW_TESTS = OLD_TESTS + "check adds '[ $(add 2 3) = 5 ]'\n"


def test_a_new_language_is_mined_graded_checked_and_exported(repo, tmp_path, monkeypatch):
    monkeypatch.setitem(LANGUAGES, "shell", shell_language)
    repo.commit({"calc.sh": CALC, "calc_test.sh": OLD_TESTS})
    repo.commit({"calc.sh": CALC.replace("-", "+"), "calc_test.sh": NEW_TESTS})

    task = repo.task()
    assert (task.fail_to_pass, task.pass_to_pass) == (("calc_test.sh::adds",), ("calc_test.sh::doubles",))
    assert taskmine.grade(task.id, repo.taskset, patch=b"").verdict == "fail_to_pass_failed"
    assert [check.sound for check in taskmine.check([task.id], repo.taskset)] == [True]
    taskmine.export_harbor(tmp_path / "harbor", repo.taskset, ids=[task.id])
    assert (tmp_path / "harbor" / task.id / "environment" / "Dockerfile").exists()
