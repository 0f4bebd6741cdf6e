"""Simulate runs of agents, to measure how well the 95% interval in `taskmine report` performs.

The interval is for the difference between two agents' pass rates. It is compared with a paired t-test and two
bootstraps. The simulations are seeded, and the script takes no arguments.
"""

from itertools import combinations
from typing import NamedTuple

import numpy
from numpy.typing import NDArray
from scipy.special import expit
from scipy.stats import ttest_rel

from taskmine.runs import statistics

TRIALS = 4000
RESAMPLES = 400
# Each of these is a number of tasks, and the repeats of each task.
RUN_SIZES = ((10, 5), (20, 5), (50, 5), (10, 1), (20, 1), (50, 1), (20, 20))
# These are the skills of the two compared harnesses, in log-odds of solving a task.
UNEQUAL_SKILLS = (1, 0)
Floats = NDArray[numpy.float64]
_generator = numpy.random.default_rng(1)


class TrialIntervals(NamedTuple):
    """One method's confidence intervals for the difference between two harnesses' pass rates.

    `low` and `high` have one element for each simulated experiment.
    """

    low: Floats
    high: Floats

    def coverage(self, truth: float) -> float:
        """Return the share of simulated experiments whose interval contains `truth`, the true difference."""
        return float(numpy.mean((self.low <= truth) & (truth <= self.high)))

    def power(self) -> float:
        """Return the share of simulated experiments whose whole interval is above 0, and so detects a difference."""
        return float(numpy.mean(self.low > 0))


def pass_chances(shape: tuple[int, ...], skills: tuple[float, ...]) -> list[Floats]:
    """Return one random array per harness. Each element is that harness's true chance of solving one task.

    Each array has the given `shape`. `skills` holds each harness's skill, in log-odds of solving a task. Most tasks are
    nearly always or nearly never solved, and each task suits each harness a little differently.
    """
    ease = _generator.normal(0, 2.5, shape)
    return [expit(ease + skill + _generator.normal(0, 1, shape)) for skill in skills]


def observed_rates(tasks: int, repeats: int, skills: tuple[float, ...]) -> list[Floats]:
    """Simulate `repeats` attempts at each of `tasks` tasks, and return an array of pass rates for each harness.

    `skills` holds each harness's skill, in log-odds of solving a task. Each array has a row for each simulated
    experiment and a column for each task.
    """
    return [_generator.binomial(repeats, chance) / repeats for chance in pass_chances((TRIALS, tasks), skills)]


def true_difference() -> float:
    """Return the true difference in pass rate between two simulated harnesses whose skills are UNEQUAL_SKILLS.

    It is the average over two million random tasks.
    """
    better, worse = pass_chances((2_000_000,), UNEQUAL_SKILLS)
    return float((better - worse).mean())


def report_intervals(a: Floats, b: Floats, alpha: float = statistics.ALPHA) -> TrialIntervals:
    """Return the interval that taskmine's report gives for the difference `a - b`, in each simulated experiment.

    `a` and `b` are two harnesses' pass rates, with a row for each experiment and a column for each task. An `alpha` of
    0.05 gives a 95% interval.
    """
    intervals = [statistics.paired_interval(differences, alpha) for differences in (a - b).round(12).tolist()]
    return TrialIntervals(
        low=numpy.array([interval.low for interval in intervals]),
        high=numpy.array([interval.high for interval in intervals]),
    )


def bootstrap_of_episodes(a: Floats, b: Floats, repeats: int) -> TrialIntervals:
    """Return 95% bootstrap intervals for the difference `a - b`, treating every attempt as independent.

    `a` and `b` are two harnesses' pass rates over `repeats` attempts, with a row for each simulated experiment and a
    column for each task. Each experiment gets one percentile interval.
    """
    count = a.shape[1] * repeats
    a_passes = _generator.binomial(count, a.mean(1), (RESAMPLES, TRIALS))
    b_passes = _generator.binomial(count, b.mean(1), (RESAMPLES, TRIALS))
    return _middle_95_percent((a_passes - b_passes) / count)


def bootstrap_of_pairs(a: Floats, b: Floats, repeats: int) -> TrialIntervals:
    """Return 95% bootstrap intervals for the difference `a - b`, treating pairs of attempts as independent.

    A pair is one attempt by each of two harnesses at the same task. `a` and `b` are their pass rates over `repeats`
    attempts, with a row for each simulated experiment and a column for each task. Each experiment gets one percentile
    interval.
    """
    count = a.shape[1] * repeats
    wins = (a * (1 - b)).mean(1)
    losses = (b * (1 - a)).mean(1)
    draws = _generator.multinomial(count, numpy.stack([wins, losses, 1 - wins - losses], 1), (RESAMPLES, TRIALS))
    return _middle_95_percent((draws[..., 0] - draws[..., 1]) / count)


def _middle_95_percent(resampled_differences: Floats) -> TrialIntervals:
    """Return the 2.5th and 97.5th percentiles of each column.

    The array has a row for each bootstrap resample, and a column for each simulated experiment.
    """
    return TrialIntervals(
        low=numpy.quantile(resampled_differences, 0.025, 0),
        high=numpy.quantile(resampled_differences, 0.975, 0),
    )


def false_alarm_rate(tasks: int, repeats: int) -> float:
    """Return how often a report on three equally good harnesses wrongly claims that some two of them differ.

    In each simulated experiment, every harness makes `repeats` attempts at each of `tasks` tasks.
    """
    alarms = numpy.zeros(TRIALS, dtype=bool)
    for a, b in combinations(observed_rates(tasks, repeats, (0, 0, 0)), 2):
        intervals = report_intervals(a, b, statistics.ALPHA / 3)
        alarms |= (intervals.low > 0) | (intervals.high < 0)
    return float(alarms.mean())


def t_test_power(a: Floats, b: Floats) -> float:
    """Return the share of simulated experiments in which a paired t-test finds `a` better than `b`, at p < 0.05.

    `a` and `b` are two harnesses' pass rates, with a row for each experiment and a column for each task.
    """
    is_significant = ttest_rel(a, b, axis=1).pvalue < 0.05
    return float(numpy.mean(is_significant & ((a - b).mean(1) > 0)))


def main() -> None:
    """Print a table that compares the report's confidence interval with a t-test and two bootstraps.

    Each row is for one number of tasks and repeats. The columns show how often an interval contains the true
    difference, how often a method finds the better harness, and how often the report raises a false alarm.
    """
    truth = true_difference()
    print(f"True difference {truth:.1%}; {TRIALS} trials a row.")
    print(
        "tasks repeats | covers  false alarms  power  t-test | bootstrap of episodes: covers, power; of pairs: covers"
    )
    for tasks, repeats in RUN_SIZES:
        a, b = observed_rates(tasks, repeats, UNEQUAL_SKILLS)
        of_report = report_intervals(a, b)
        false_alarms = false_alarm_rate(tasks, repeats)
        of_episodes = bootstrap_of_episodes(a, b, repeats)
        of_pairs = bootstrap_of_pairs(a, b, repeats)
        print(
            f"{tasks:5} {repeats:7} | "
            f"{of_report.coverage(truth):6.1%} {false_alarms:13.1%} "
            f"{of_report.power():6.1%} {t_test_power(a, b):7.1%} | "
            f"{of_episodes.coverage(truth):.1%}, {of_episodes.power():.1%}; {of_pairs.coverage(truth):.1%}"
        )


if __name__ == "__main__":
    main()
