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
# With five tasks, one of two equally good agents wins them all by luck one time in 16. That is more than ALPHA allows.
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
    """Return half the width of the t confidence interval for the mean of `values`.

    An `alpha` of 0.05 gives a 95% interval. With only one value, the result is infinite.
    """
    count = len(values)
    if count <= 1:
        return math.inf
    return _t_quantile(count, 1 - alpha / 2) * stdev(values) / math.sqrt(count)


def _unseen_share(count: int, alpha: float) -> float:
    """Return the largest share of all tasks that a random sample of `count` tasks could plausibly miss altogether.

    "Plausibly" means with a probability of at least `alpha / 2`, the chance of error at each end of a confidence
    interval. For example, 10 tasks and an `alpha` of 0.05 give 0.31. If 31% of all tasks are database tasks, then 2.5%
    of ten-task samples contain no database task.
    """
    return float(1 - (alpha / 2) ** (1 / count))


def _count_nonzero(differences: Sequence[float]) -> int:
    return sum(difference != 0 for difference in differences)


def rate_difference(a: float, b: float) -> float:
    """Subtract pass rate `b` from `a`, rounding off floating-point noise so that equal differences compare equal."""
    return round(a - b, 12)


def paired_interval(differences: Sequence[float], alpha: float = ALPHA) -> Interval:
    """Return the mean difference in pass rate between two agents, with its confidence interval.

    `differences` holds, for each task, one agent's pass rate minus the other's. An `alpha` of 0.05 gives a 95%
    interval.

    A plain paired t interval is too narrow when the differences happen to be alike, because the agents may behave
    differently on kinds of task that the sample lacks. `_unseen_share` says how common those unseen tasks could be. The
    interval is widened to include the overall difference in each of these cases:

    - The agent that is ahead wins every unseen task.
    - The agents tie on the unseen tasks.
    - The agent that is behind wins every unseen task. This case is included only if the evidence is weak: fewer than
      six tasks, fewer than four nonzero differences, or a mean of zero.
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
    """Return the mean of the per-task pass rates, with its confidence interval (95% for an `alpha` of 0.05).

    The sample may lack some kinds of task (see `_unseen_share`). So the Student's t interval is widened to allow for
    two extremes: the agent fails all such tasks, or passes them all.
    """
    mean = fmean(rates)
    half_width = _t_half_width(rates, alpha)
    unseen = _unseen_share(len(rates), alpha)
    low = mean - max(half_width, unseen * mean)
    high = mean + max(half_width, unseen * (1 - mean))
    return Interval(mean, max(low, 0), min(high, 1))


def usual_spread(repeats: float) -> float:
    """Guess the standard deviation of the per-task differences between two agents' pass rates.

    `repeats` is the number of attempts that each agent makes at a task. The formula makes two assumptions:

    - The chance of passing is spread evenly from 0 to 1 across tasks. The outcome of one attempt (0 or 1) then has an
      average variance of 1/6.
    - On each task, one agent or the other is better by about 20 percentage points.
    """
    return math.sqrt(2 / 6 / repeats + 0.2**2)


def estimate_spread(differences: Sequence[float], repeats: float) -> float:
    """Return the standard deviation of the per-task differences between two agents' pass rates.

    If fewer than four differences are nonzero, or all are equal, return the default from `usual_spread` instead. That
    default depends on `repeats`, the number of attempts that each agent made at a task.
    """
    if _count_nonzero(differences) >= _FEWEST_DIFFERING and len(set(differences)) > 1:
        return stdev(differences)
    return usual_spread(repeats)


def smallest_detectable_difference(tasks: int, spread: float, alpha: float = ALPHA) -> float | None:
    """Return the smallest true difference in pass rate that a comparison on `tasks` tasks would detect 80% of the time.

    `spread` is the standard deviation of the per-task differences, and `alpha` is the allowed chance of a false alarm.
    Return None for fewer than six tasks, which cannot show any difference.
    """
    if tasks < FEWEST_TASKS:
        return None
    standard_errors = _t_quantile(tasks, 1 - alpha / 2) + _t_quantile(tasks, POWER)
    return min(standard_errors * spread / math.sqrt(tasks), 1)


def pass_at_k(n: int, c: int, k: int) -> float:
    """Estimate pass@k: the chance that at least one of `k` attempts at a task passes.

    `n` attempts were made, and `c` of them passed. The estimate is unbiased.
    """
    return 1 - math.comb(n - c, k) / math.comb(n, k)
