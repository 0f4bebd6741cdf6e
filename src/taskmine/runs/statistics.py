"""Confidence intervals for pass rates and for the differences between them.

Each task counts as one observation, however often it was run, because repeats of one task are not independent.
"""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit

ALPHA = 0.05
POWER = 0.8
# Five tasks all favour one of two equal set-ups once in sixteen tries, which is more often than ALPHA allows.
FEWEST_TASKS = 6
# When the two set-ups differ on fewer tasks than this, the observed spread says little about the true one.
_FEWEST_DIFFERING = 4


class Interval(NamedTuple):
    """A mean, with the bounds of its confidence interval."""

    mean: float
    low: float
    high: float


def _t_quantile(count: int, probability: float) -> float:
    """Return a quantile of Student's t distribution for a sample of `count` values."""
    return float(stdtrit(count - 1, probability))


def _t_half_width(values: Sequence[float], alpha: float) -> float:
    """Return half the width of the t interval for the mean of `values`, which is infinite for a single value."""
    count = len(values)
    if count <= 1:
        return math.inf
    return _t_quantile(count, 1 - alpha / 2) * stdev(values) / math.sqrt(count)


def _unseen_share(count: int, alpha: float) -> float:
    """Return how common a kind of task can be while a sample of `count` tasks still misses it by luck.

    At the usual `alpha`, this is 31% of all tasks for a sample of 10, and 7% for a sample of 50.
    """
    return float(1 - (alpha / 2) ** (1 / count))


def _count_nonzero(differences: Sequence[float]) -> int:
    return sum(difference != 0 for difference in differences)


def rate_difference(a: float, b: float) -> float:
    """Subtract pass rate `b` from `a`, rounding off floating-point noise so that equal differences compare equal."""
    return round(a - b, 12)


def paired_interval(differences: Sequence[float], alpha: float = ALPHA) -> Interval:
    """Return the mean of the per-task differences between two pass rates, with its confidence interval.

    This is the paired t interval, widened because tasks that agree by luck would make it too narrow. The sample may
    have missed a share of tasks, so the interval reaches at least as far as if that share all favoured the leading
    set-up, or all showed no difference. With little evidence, it also allows that they all favour the other set-up.
    """
    mean = fmean(differences)
    count = len(differences)
    lead = abs(mean)
    half_width = _t_half_width(differences, alpha)
    unseen = _unseen_share(count, alpha)

    has_little_evidence = count < FEWEST_TASKS or _count_nonzero(differences) < _FEWEST_DIFFERING or lead < 1e-9
    worst_unseen_lead = -1 if has_little_evidence else 0
    least_lead = max(min(lead - half_width, lead - unseen * (lead - worst_unseen_lead)), -1)
    most_lead = min(max(lead + half_width, lead + unseen * (1 - lead)), 1)
    if mean >= 0:
        return Interval(mean, least_lead, most_lead)
    return Interval(mean, -most_lead, -least_lead)


def rate_interval(rates: Sequence[float], alpha: float = ALPHA) -> Interval:
    """Return the mean of the per-task pass rates, with its confidence interval.

    This is the t interval, widened to reach at least as far as if the share of tasks that the sample may have missed
    all failed, or all passed.
    """
    mean = fmean(rates)
    half_width = _t_half_width(rates, alpha)
    unseen = _unseen_share(len(rates), alpha)
    low = mean - max(half_width, unseen * mean)
    high = mean + max(half_width, unseen * (1 - mean))
    return Interval(mean, max(low, 0), min(high, 1))


def usual_spread(repeats: float) -> float:
    """Return the standard deviation to assume for per-task differences in pass rate, when none has been observed.

    It assumes that tasks are of every difficulty, which gives one attempt a mean variance of 1/6 on each of the two
    sides, and that each task suits one of the two set-ups by about 20 percentage points.
    """
    return math.sqrt(2 / 6 / repeats + 0.2**2)


def estimate_spread(differences: Sequence[float], repeats: float) -> float:
    """Return the standard deviation of the per-task differences, or an assumed one if too few of them vary."""
    if _count_nonzero(differences) >= _FEWEST_DIFFERING and len(set(differences)) > 1:
        return stdev(differences)
    return usual_spread(repeats)


def smallest_detectable_difference(tasks: int, spread: float, alpha: float = ALPHA) -> float | None:
    """Return the smallest true difference in pass rate that this many tasks would reveal four times in five.

    `spread` is the standard deviation of the per-task differences. None means too few tasks to show any difference.
    """
    if tasks < FEWEST_TASKS:
        return None
    standard_errors = _t_quantile(tasks, 1 - alpha / 2) + _t_quantile(tasks, POWER)
    return min(standard_errors * spread / math.sqrt(tasks), 1)


def pass_at_k(n: int, c: int, k: int) -> float:
    """Return the unbiased estimate, from `c` passes in `n` attempts, of the chance that any of `k` attempts passes."""
    return 1 - math.comb(n - c, k) / math.comb(n, k)
