"""The intervals and estimates that reports, gates and audits rest on."""

import itertools

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp

from taskmine.runs import statistics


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
