"""The rules of grading, apart from any sandbox."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from taskmine.core.tree import File, ancestors
from taskmine.tasks.rules.grading import ObservedRun, grade_attempt
from taskmine.tasks.rules.restoring import GradingInputs, is_hook, restore
from taskmine.tasks.rules.verdict import judge
from tests.support.strategies import IDS, passing, runs, trees


@given(runs, st.lists(st.sampled_from(IDS)), st.lists(st.sampled_from(IDS)), st.sampled_from([None, "time", "memory"]))
def test_passing_needs_every_listed_test_to_pass(run, fail_to_pass, pass_to_pass, stopped):
    expected = bool(fail_to_pass) and not stopped and {*fail_to_pass, *pass_to_pass} <= passing(run)
    assert (judge(run, fail_to_pass, pass_to_pass, stopped)[0] == "passed") == expected


@given(trees, trees)
def test_no_attempt_changes_the_tests_that_are_graded(start, attempt):
    hidden = {"tests/hidden": File.of(b"hidden")}
    start.pop("tests", None)
    tree = restore(GradingInputs(start, hidden, runner_settings={}, test_paths=["tests"]), attempt).tree

    def tests(of):
        return {path: file for path, file in of.items() if path.startswith("tests/")}

    assert tests(tree) == tests(start) | hidden
    assert not [path for path in tree if tree.keys() & ancestors(path)]
    assert not [path for path in tree if path.endswith("conftest.py") and path not in start]


@pytest.mark.parametrize("path", ["jest.config.js", "web/jest.unit.config.js", "vite.lib.config.ts", "__mocks__/fs.js"])
def test_node_settings_are_hooks_only_in_a_node_task(path):
    assert (is_hook(path, [], ["web/package.json"]), is_hook(path, [], ["pytest.ini"])) == (True, False)


GOOD, OLD_FAILS = {"new": "passed", "old": "passed"}, {"new": "passed", "old": "failed"}


@pytest.mark.parametrize(
    ("outcomes", "verdict", "doubt"),
    [
        ([GOOD], "passed", None),
        ([{"new": "failed", "old": "passed"}], "fail_to_pass_failed", None),
        ([{}, GOOD], "fail_to_pass_failed", None),
        ([{}, {}], "fail_to_pass_failed", "The task's own solution fails the same tests here, such as new"),
        ([OLD_FAILS, GOOD, OLD_FAILS], "pass_to_pass_broken", None),
        ([OLD_FAILS, GOOD, GOOD], "pass_to_pass_broken", "old failed and then passed on the same attempt"),
    ],
)
def test_only_a_failure_without_a_plain_cause_is_run_again(outcomes, verdict, doubt):
    task = GradingInputs({}, {}, {}, [], fail_to_pass=["new"], pass_to_pass=["old"])
    pending = [ObservedRun(tests, stopped=None, blocked=(), details=None) for tests in outcomes]
    judgement = grade_attempt(task, {}, dict, lambda tree, may_build: pending.pop(0))
    assert (judgement.verdict, judgement.doubt, pending) == (verdict, doubt, [])


def test_a_go_workspace_file_is_a_hook_only_in_a_go_task():
    assert is_hook("go.work", ["go.mod"], ["go.mod"])
    assert not is_hook("go.work", ["calc.py"], ["pytest.ini"])
