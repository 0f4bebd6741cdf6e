"""Intervals for pass rates and their differences. The task is the unit: repeats of one task are not independent."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit

ALPHA = 0.05
POWER = 0.8
FEWEST_TASKS = 6  # five tasks all favour one of two equals once in sixteen tries, so fewer can show nothing
_FEWEST_DIFFERING = 4


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def _student(values: Sequence[float], alpha: float) -> float:
    """Half the width of the t interval."""
    count = len(values)
    return float(stdtrit(count - 1, 1 - alpha / 2)) * stdev(values) / math.sqrt(count) if count > 1 else math.inf


def _unseen_share(count: int, alpha: float) -> float:
    """So many tasks can miss, by luck, a kind of task that is this common."""
    return float(1 - (alpha / 2) ** (1 / count))


def paired_interval(differences: Sequence[float], alpha: float = ALPHA) -> Interval:
    """The paired t interval, widened where tasks that agree by luck would make it too sure.

    It reaches at least as far as if the unseen share of tasks all favoured the leader, or all showed no difference.
    With too little to go on, it also allows that they all favour the other.
    """
    mean, count = fmean(differences), len(differences)
    lead, half, unseen = abs(mean), _student(differences, alpha), _unseen_share(count, alpha)
    is_thin = count < FEWEST_TASKS or sum(map(bool, differences)) < _FEWEST_DIFFERING or lead < 1e-9
    near = max(min(lead - half, lead - unseen * (lead + is_thin)), -1)
    far = min(max(lead + half, lead + unseen * (1 - lead)), 1)
    return Interval(mean, near, far) if mean >= 0 else Interval(mean, -far, -near)


def rate_interval(rates: Sequence[float], alpha: float = ALPHA) -> Interval:
    """The same for one pass rate, from each task's own."""
    mean, half, unseen = fmean(rates), _student(rates, alpha), _unseen_share(len(rates), alpha)
    return Interval(mean, max(mean - max(half, unseen * mean), 0), min(mean + max(half, unseen * (1 - mean)), 1))


def usual_spread(repeats: float) -> float:
    """Of a task's difference, if tasks are of every difficulty and each suits one set-up by about 20 points."""
    return math.sqrt(2 / 6 / repeats + 0.2**2)


def spread_of(differences: Sequence[float], repeats: float) -> float:
    is_telling = sum(map(bool, differences)) >= _FEWEST_DIFFERING and len(set(differences)) > 1
    return stdev(differences) if is_telling else usual_spread(repeats)


def detectable(tasks: int, spread: float, alpha: float = ALPHA) -> float | None:
    """The smallest true difference that would be found four times in five. None if none would."""
    if tasks < FEWEST_TASKS:
        return None
    size = float(stdtrit(tasks - 1, 1 - alpha / 2) + stdtrit(tasks - 1, POWER)) * spread / math.sqrt(tasks)
    return min(size, 1)


def pass_at_k(n: int, c: int, k: int) -> float:
    """The chance that at least one of k attempts passes, estimated without bias from c passes in n."""
    return 1 - math.comb(n - c, k) / math.comb(n, k)
