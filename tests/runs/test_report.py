import itertools
import json
import shutil

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp

import taskmine
from taskmine.core.agent_settings import Budget
from taskmine.pages.report import write_report
from taskmine.runs import statistics
from taskmine.runs.report import build_report
from taskmine.tasks.records.episodes import Usage
from tests.support.episodes import VARIABLES, episode, results
from tests.support.model_server import ModelServer
from tests.support.repos import cli, write
from tests.support.requirements import unavailable
from tests.support.scripted_runs import FIX, steps


def test_the_interval_is_the_paired_t_interval_where_that_can_be_trusted():
    differences = [1, -1, 0.6, 0, 0.2, 1, -0.4, 0.8] * 5
    expected = ttest_1samp(differences, 0).confidence_interval()
    assert statistics.paired_interval(differences) == pytest.approx((0.275, *expected))


@given(st.lists(st.integers(-5, 5).map(lambda fifths: fifths / 5), min_size=1, max_size=30))
def test_an_interval_has_width_and_mirrors(differences):
    mean, low, high = statistics.paired_interval(differences)
    assert -1 <= low <= mean + 1e-9 and mean - 1e-9 <= high <= 1 and high - low > 0.1
    assert statistics.paired_interval([-d for d in differences]) == pytest.approx((-mean, -high, -low))
    assert len(differences) >= statistics.FEWEST_TASKS or low < 0 < high


@pytest.mark.parametrize("tasks", [10, 20])
def test_the_interval_covers_even_when_a_few_tasks_flip_wholly(tasks):
    flips = numpy.random.default_rng(1).random((1500, tasks)) < 0.15
    intervals = (statistics.paired_interval(row) for row in flips.astype(float).tolist())
    assert numpy.mean([low <= 0.15 <= high for _, low, high in intervals]) >= 0.93


@given(st.integers(1, 7).flatmap(lambda n: st.tuples(st.just(n), st.integers(0, n), st.integers(1, n))))
def test_pass_at_k_is_the_share_of_draws_with_a_pass(case):
    n, c, k = case
    draws = list(itertools.combinations([True] * c + [False] * (n - c), k))
    assert statistics.pass_at_k(n, c, k) == pytest.approx(sum(map(any, draws)) / len(draws))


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


def test_a_ladder_of_budgets_gives_a_curve_and_no_contest():
    short, long = (results("a", marks, budget=Budget(max_turns=turns)) for marks, turns in (("0 1 1", 5), ("1 1", 40)))
    report = build_report(short + long)
    assert [(point.value, point.pass_rate) for point in report.curve] == [(5, 0.5), (40, 1)]
    assert ([own.name for own in report.harnesses], report.comparisons, report.warnings) == (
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
    (own,) = build_report(episodes).harnesses
    assert own.failures == {"out_of_budget": 1, "wrong": 1, "broke_tests": 1, "tampered": 1, "error": 0}
    assert (own.cost_per_solved, own.pass_rate, own.pass_at_k[5]) == (2.5, 0.2, 1)
    assert build_report([*episodes, episode("a", "t", True)]).harnesses[0].usage == Usage()


def test_the_page_stands_alone_and_its_summary_names_no_task(tmp_path):
    if not (chromium := shutil.which("chromium")):
        unavailable("Chromium is not installed.")
    from playwright.sync_api import sync_playwright

    name = "<img src=x>"
    write_report(build_report(results(name, "11 01 " * 6) + results("b", "00 01 " * 6)), tmp_path / "report.html")
    with sync_playwright() as playwright:
        page, asked = (
            playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"]).new_page(),
            [],
        )
        page.on("request", lambda request: asked.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        summary = page.inner_text("#summary")
        assert f"{name} beats b by 50 points" in summary and "task-" not in summary and "not collected" in summary
        assert (len(asked), page.locator("#grid .warning").count(), page.locator("svg circle").count()) == (1, 6, 3)


def test_the_gate_sees_a_drop_and_says_how_small_a_one_it_could(six_tasks):
    with ModelServer(steps(FIX)) as server:
        model = ("--base-url", server.url(), "--taskset", six_tasks, "--repeats", 1)
        assert cli("run", "--model", "openai/m", *model).returncode == 0
        steady = cli("gate", "--against", "main", *model)
        assert steady.returncode == 0 and "No drop measured" in steady.stdout and "can see a drop of" in steady.stdout
        assert "needs 6 tasks" in cli("gate", "--against", "main", "--size", 5, *model).stderr
        server.script = steps()
        dropped = cli("gate", "--against", "main", "--json", *model)
        assert (dropped.returncode, json.loads(dropped.stdout)["comparison"]["delta"]) == (1, -1)
    assert [own.episodes for own in taskmine.report(six_tasks).harnesses] == [6]
    write(six_tasks, {"candidates.tsv": "id\tdecision\ncopy-0\tdrop\n"})
    taskmine.curate(six_tasks)
    assert taskmine.report(six_tasks).harnesses[0].tasks == 5
