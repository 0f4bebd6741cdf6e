"""Seeded properties of the fail_to_pass and pass_to_pass lists."""

from hypothesis import given
from hypothesis import strategies as st

from taskmine.tasks.rules.verdict import judge
from taskmine.tasks.validation.lists import first_lists
from tests.support.strategies import passing, runs


@given(st.tuples(runs, runs, runs), st.tuples(runs, runs, runs))
def test_the_lists_are_as_defined(reds, greens):
    lists = first_lists(passing(greens[0]), reds[0], set())
    for red, green in zip(reds[1:], greens[1:], strict=True):
        lists = lists.after_red(red).after_green(passing(green))
    stable = set.intersection(*map(passing, greens))
    assert lists.fail_to_pass == stable - set.union(*map(passing, reds))
    assert lists.pass_to_pass == stable & passing(reds[0])
    assert lists.unstable == passing(greens[0]) - lists.listed
    if lists.fail_to_pass:
        verdicts = [judge(run, sorted(lists.fail_to_pass), sorted(lists.pass_to_pass))[0] for run in (*reds, *greens)]
        assert verdicts == ["fail_to_pass_failed"] * 3 + ["passed"] * 3
