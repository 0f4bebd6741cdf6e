"""How repeated red and green runs narrow the fail_to_pass and pass_to_pass lists, shown with scripted outcomes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taskmine.core.errors import MachineryError
from taskmine.languages.run_records import HASH_SEEDS, RunResult
from taskmine.tasks.grader import Grade
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.rejection import Rejected
from taskmine.tasks.rules.verdict import judge
from taskmine.tasks.validation.lists import first_lists
from taskmine.tasks.validation.repeats import confirm_by_grading, repeat_runs
from tests.support.strategies import passing

IDS = [f"tests/test_{name}.py::test_it" for name in "abcdef"]
A, B = IDS[:2]
NOT_PASSED = ["failed", "error", "skipped"]


def three_runs(outcomes):
    run = st.fixed_dictionaries({test: st.sampled_from(outcomes) for test in IDS})
    return st.tuples(run, run, run)


# Most tests must behave, or hardly any example would have a fail_to_pass test left to check.
red_runs = three_runs([*NOT_PASSED, "passed"])
green_runs = three_runs(["passed"] * 9 + NOT_PASSED)


def result_of(outcomes, tests):
    run = RunResult()
    run.outcomes.tests.update({test: outcomes[test] for test in tests if test in outcomes})
    return run


def scripted_runner(runs):
    """Return a way to run tests that gives the outcomes of the first, second or third run, by the request's seed."""
    return lambda request: result_of(runs[HASH_SEEDS.index(request.seed)], request.only)


def scripted_grader(outcomes):
    def grade_fix(lists):
        run = result_of(outcomes, lists.listed)
        verdict, not_fixed, broken = judge(run.outcomes.tests, sorted(lists.fail_to_pass), sorted(lists.pass_to_pass))
        return Grade(task="task", passed=verdict == "passed", verdict=verdict, not_fixed=not_fixed, broken=broken), run

    return grade_fix


def after_repeats(reds, greens, is_touched=lambda test: True, **options):
    lists = first_lists(passing(greens[0]), reds[0], set())
    return repeat_runs(lists, scripted_runner(reds), scripted_runner(greens), is_touched, **options)


@settings(max_examples=300)
@given(red_runs, green_runs)
def test_the_lists_are_as_defined(reds, greens):
    def validate():
        return confirm_by_grading(after_repeats(reds, greens), scripted_grader(greens[2]), SuiteNotes())

    always_green = set.intersection(*map(passing, greens))
    always_red = always_green - set.union(*map(passing, reds))
    if not always_red:
        with pytest.raises(Rejected) as rejection:
            validate()
        assert rejection.value.code == "unstable"
        return
    lists = validate()
    assert lists.fail_to_pass == always_red
    assert lists.pass_to_pass == always_green & passing(reds[0])
    assert lists.unstable == passing(greens[0]) - lists.listed
    verdicts = [judge(run, sorted(lists.fail_to_pass), sorted(lists.pass_to_pass))[0] for run in (*reds, *greens)]
    assert verdicts == ["fail_to_pass_failed"] * 3 + ["passed"] * 3


RED = {A: "failed", B: "failed"}
GREEN = {A: "passed", B: "passed"}


def test_a_test_whose_turn_never_came_in_a_red_run_is_left_out():
    assert after_repeats([RED, RED | {B: "unreached"}, RED], [GREEN] * 3).fail_to_pass == {A}


def test_a_file_that_has_had_its_second_red_run_is_spared_another():
    reds = [RED, RED | {B: "passed"}, RED]
    assert after_repeats(reds, [GREEN] * 3, files_run_red_twice=["tests/test_b.py"]).fail_to_pass == {A, B}


def test_an_untouched_test_must_also_pass_on_the_fix_among_the_fail_to_pass_tests_alone():
    greens = [GREEN, GREEN, GREEN | {B: "failed"}]
    assert after_repeats([RED] * 3, greens, is_touched=lambda test: test == A).fail_to_pass == {A}


def test_a_pass_to_pass_test_that_fails_in_the_grader_is_noted_as_flaky():
    notes = SuiteNotes()
    lists = first_lists({A, B}, {B: "passed"}, set())
    lists = confirm_by_grading(lists, scripted_grader(GREEN | {B: "failed"}), notes)
    assert (lists.listed, notes.flaky_among([A, B])) == ({A}, {B})


def test_a_grader_that_runs_none_of_the_tests_is_our_error_and_no_rejection():
    with pytest.raises(MachineryError, match="not through the grader"):
        confirm_by_grading(first_lists({A}, {}, set()), scripted_grader({}), SuiteNotes())
