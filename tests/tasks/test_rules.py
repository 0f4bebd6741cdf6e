"""Seeded properties of the rules of grading."""

from hypothesis import given
from hypothesis import strategies as st

from taskmine.core.tree import File, ancestors
from taskmine.tasks.rules.restoring import restore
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
    tree, _, _ = restore(start, attempt, hidden, {}, ["tests"], [], [])

    def tests(of):
        return {path: file for path, file in of.items() if path.startswith("tests/")}

    assert tests(tree) == tests(start) | hidden
    assert not [path for path in tree if tree.keys() & ancestors(path)]
    assert not [path for path in tree if path.endswith("conftest.py") and path not in start]
