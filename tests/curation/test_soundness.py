"""`check` and the audit give one answer on whether a task is sound."""

import pytest

import taskmine
from tests.support.repos import write

# test_double is in pass_to_pass, and test_add is in fail_to_pass.
ONLY_PASS_TO_PASS_SEES_THE_BUG = """
    from calc import add
    def test_double():
        assert add(2, 3) == 5
    def test_add():
        pass
"""
PASSES_AFTER_ANOTHER_TEST = """
    from calc import add
    ran = []
    def test_double():
        ran.append(1)
    def test_add():
        assert ran or add(2, 3) == 5
"""


def audit_finding(taskset):
    [finding] = [check for check in taskmine.audit(taskset).checks if check.name == "self_check"]
    return finding


def keep_every_task(taskset):
    table = taskset / "candidates.tsv"
    table.write_text(table.read_text().replace("\t\tre", "\tkeep\tre").replace("\tkeep\trejected", "\t\trejected"))


@pytest.mark.parametrize(
    ("tests", "failure"),
    [
        (ONLY_PASS_TO_PASS_SEES_THE_BUG, "Doing nothing passes every fail_to_pass test."),
        (PASSES_AFTER_ANOTHER_TEST, "Doing nothing passes."),
    ],
    ids=["broken pass_to_pass", "order of tests"],
)
def test_the_start_must_fail_a_fail_to_pass_test_when_graded_like_any_attempt(calc_set, tests, failure):
    [folder] = (calc_set / "tasks").iterdir()
    write(folder, {"hidden/tests/test_calc.py": tests})
    keep_every_task(calc_set)
    [check] = taskmine.check((), calc_set, accept_edits=True)
    assert check.failures == (failure,)
    finding = audit_finding(calc_set)
    assert (finding.status, finding.advice) == ("failed", {folder.name: "Retire or mend it: Doing nothing now passes."})


def test_a_task_that_leaks_is_unsound_even_if_it_is_kept(calc_set):
    [record] = calc_set.glob("tasks/*/task.yaml")
    record.write_text(record.read_text().replace("Adding two", "Make test_add pass. Adding two"))
    keep_every_task(calc_set)
    leak = "The prompt holds the name of the hidden test test_add."
    [check] = taskmine.check((), calc_set)
    assert check.failures == (leak,)
    finding = audit_finding(calc_set)
    assert (finding.status, list(finding.advice.values())) == ("failed", [f"Retire or mend it: {leak}"])
