"""Building a report from episodes."""

import pytest

from taskmine.core.agent_settings import Budget
from taskmine.runs.report import build_report
from taskmine.tasks.records.episodes import Usage
from tests.support.episodes import VARIABLES, episode, results


def test_the_task_is_the_unit():
    report = build_report(results("a", "1" * 50 + " 0 0 0") + results("b", "0" * 50 + " 0 0 0"))
    (comparison,) = report.comparisons
    assert (report.harnesses[0].pass_rate, comparison.delta, comparison.tasks) == (0.25, 0.25, 4)
    assert "no difference measured" in comparison.verdict and comparison.flipped == {"task-0": 1}


def test_a_clear_difference_is_said_plainly():
    (comparison,) = build_report(results("a", "000 " * 12) + results("b", "111 110 " * 6)).comparisons
    assert comparison.verdict == "b beats a by 83 points (61 to 94), over 12 tasks."


def test_more_set_ups_widen_each_interval():
    two = results("a", "11 10 00 " * 6) + results("b", "10 00 01 " * 6)
    alone, among = build_report(two).comparisons[0], build_report(two + results("c", "10 " * 18)).comparisons[0]
    assert among.low < alone.low and among.confidence == pytest.approx(1 - 0.05 / 3)


def test_errors_are_left_out_pairwise_with_both_extremes_shown():
    report = build_report(results("a", "1E EE 00") + results("b", "00 11 00"))
    (c,) = report.comparisons
    assert (c.tasks, c.delta, c.errors) == (2, 0.5, 3)
    assert (c.worst_case, c.best_case) == pytest.approx((-1 / 6, 1 / 3))
    assert report.harnesses[0].failures["error"] == 3 and "between -17 and +33" in report.warnings[0]


@pytest.mark.parametrize("other", [{"budget": Budget(max_turns=5)}, {"task_version": "2"}, {"budget": None}])
def test_other_budgets_and_versions_are_never_paired(other):
    report = build_report(results("a", "1 1") + results("b", "0 0", **other))
    assert report.comparisons == () and "are not compared" in report.warnings[0]


def test_several_budgets_give_a_curve_and_no_contest():
    short, long = (results("a", marks, budget=Budget(max_turns=turns)) for marks, turns in (("0 1 1", 5), ("1 1", 40)))
    report = build_report(short + long)
    assert [(point.value, point.pass_rate) for point in report.curve] == [(5, 0.5), (40, 1)]
    assert ([result.name for result in report.harnesses], report.comparisons, report.warnings) == (
        ["a (5 turns)", "a (40 turns)"],
        (),
        (),
    )


def test_two_models_compare_and_confounds_and_drift_are_flagged():
    first = results("a", "1", model_ids=("m-may",)) + results("a", "1", model_ids=("m-june",))
    report = build_report(first + results("a", "0", model="openai/n", variables=VARIABLES | {"tools": "search"}))
    assert report.comparisons[0].differs_in == ("model", "tools")
    assert "m-june, m-may" in report.warnings[0] and "differ in model and tools" in report.warnings[1]


def test_failures_by_kind_and_what_a_solved_task_costs():
    kinds = [{"ended": "time"}, {}, {"verdict": "pass_to_pass_broken"}, {"tampered": True}]
    usage = Usage(input_tokens=10, output_tokens=2, cost=0.5)
    episodes = [episode("a", "t", False, usage=usage, **kind) for kind in kinds] + [
        episode("a", "t", True, usage=usage)
    ]
    (result,) = build_report(episodes).harnesses
    assert result.failures == {"out_of_budget": 1, "wrong": 1, "broke_tests": 1, "tampered": 1, "error": 0}
    assert (result.cost_per_solved, result.pass_rate, result.pass_at_k[5]) == (2.5, 0.2, 1)
    assert build_report([*episodes, episode("a", "t", True)]).harnesses[0].usage == Usage()
