"""Seeded simulations of the report's interval and of the audit's twin gap. It takes no arguments."""

from itertools import combinations

import numpy
from numpy.typing import NDArray
from scipy.special import expit
from scipy.stats import ttest_rel

from taskmine.runs import statistics

TRIALS, RESAMPLES = 4000, 400
Floats = NDArray[numpy.float64]
random = numpy.random.default_rng(1)


def chances(shape: tuple[int, ...], edges: tuple[float, ...], quirks: float) -> list[Floats]:
    """Most tasks are nearly always or nearly never solved, and each suits each harness a little differently."""
    ease = random.normal(0, 2.5, shape)
    return [expit(ease + edge + random.normal(0, quirks, shape)) for edge in edges]


def rates(tasks: int, repeats: int, edges: tuple[float, ...], quirks: float = 1) -> list[Floats]:
    return [random.binomial(repeats, chance) / repeats for chance in chances((TRIALS, tasks), edges, quirks)]


def true_gap(edge: float, quirks: float = 1) -> float:
    better, worse = chances((2_000_000,), (edge, 0), quirks)
    return float((better - worse).mean())


def ours(a: Floats, b: Floats, alpha: float = statistics.ALPHA) -> tuple[Floats, Floats]:
    bounds = numpy.array([statistics.paired_interval(row, alpha)[1:] for row in (a - b).round(12).tolist()])
    return bounds[:, 0], bounds[:, 1]


def over_episodes(a: Floats, b: Floats, repeats: int, paired: bool) -> tuple[Floats, Floats]:
    """A percentile bootstrap that takes each episode, or each pair of them, as independent."""
    count = a.shape[1] * repeats
    if paired:
        wins, losses = (a * (1 - b)).mean(1), (b * (1 - a)).mean(1)
        draws = random.multinomial(count, numpy.stack([wins, losses, 1 - wins - losses], 1), (RESAMPLES, TRIALS))
        deltas = (draws[..., 0] - draws[..., 1]) / count
    else:
        first, second = (random.binomial(count, side.mean(1), (RESAMPLES, TRIALS)) for side in (a, b))
        deltas = (first - second) / count
    return numpy.quantile(deltas, 0.025, 0), numpy.quantile(deltas, 0.975, 0)


def main() -> None:
    truth = true_gap(1)
    print(f"True difference {truth:.1%}; {TRIALS} trials a row.")
    print(
        "tasks repeats | covers  false alarms  power  t-test | bootstrap of episodes: covers, power; of pairs: covers"
    )
    for tasks, repeats in ((10, 5), (20, 5), (50, 5), (10, 1), (20, 1), (50, 1), (20, 20)):
        a, b = rates(tasks, repeats, (1, 0))
        low, high = ours(a, b)
        equals = [ours(x, y, statistics.ALPHA / 3) for x, y in combinations(rates(tasks, repeats, (0, 0, 0)), 2)]
        alarms = numpy.any([(least > 0) | (most < 0) for least, most in equals], 0).mean()
        student = numpy.mean((ttest_rel(a, b, axis=1).pvalue < 0.05) & ((a - b).mean(1) > 0))
        loose, tied = (over_episodes(a, b, repeats, paired) for paired in (False, True))
        covers = [numpy.mean((least <= truth) & (truth <= most)) for least, most in ((low, high), loose, tied)]
        print(
            f"{tasks:5} {repeats:7} | {covers[0]:6.1%} {alarms:13.1%} {(low > 0).mean():6.1%} {student:7.1%} | "
            f"{covers[1]:.1%}, {(loose[0] > 0).mean():.1%}; {covers[2]:.1%}"
        )


if __name__ == "__main__":
    main()
