"""Measure the report's interval in seeded simulations, beside a t-test and two bootstraps. It takes no arguments."""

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
    """The bounds that one method gave for the difference in pass rate, in each simulated trial."""

    low: Floats
    high: Floats

    def coverage(self, truth: float) -> float:
        """Return the share of trials whose interval holds the true difference."""
        return float(numpy.mean((self.low <= truth) & (truth <= self.high)))

    def power(self) -> float:
        """Return the share of trials whose interval shows that the first harness is the better."""
        return float(numpy.mean(self.low > 0))


def pass_chances(shape: tuple[int, ...], skills: tuple[float, ...]) -> list[Floats]:
    """Draw, for a harness of each skill, its true chance of solving each task.

    Most tasks are nearly always or nearly never solved, and each suits each harness a little differently.
    """
    ease = _generator.normal(0, 2.5, shape)
    return [expit(ease + skill + _generator.normal(0, 1, shape)) for skill in skills]


def observed_rates(tasks: int, repeats: int, skills: tuple[float, ...]) -> list[Floats]:
    """Draw the observed pass rates of a harness of each skill, with a row per trial and a column per task."""
    return [_generator.binomial(repeats, chance) / repeats for chance in pass_chances((TRIALS, tasks), skills)]


def true_difference() -> float:
    """Return the true difference between the two unequal harnesses' pass rates, taken over two million tasks."""
    better, worse = pass_chances((2_000_000,), UNEQUAL_SKILLS)
    return float((better - worse).mean())


def report_intervals(a: Floats, b: Floats, alpha: float = statistics.ALPHA) -> TrialIntervals:
    """Return the interval that taskmine's report gives in each trial."""
    intervals = [statistics.paired_interval(differences, alpha) for differences in (a - b).round(12).tolist()]
    return TrialIntervals(
        low=numpy.array([interval.low for interval in intervals]),
        high=numpy.array([interval.high for interval in intervals]),
    )


def bootstrap_of_episodes(a: Floats, b: Floats, repeats: int) -> TrialIntervals:
    """Return each trial's percentile bootstrap interval, treating every episode as independent."""
    count = a.shape[1] * repeats
    a_passes = _generator.binomial(count, a.mean(1), (RESAMPLES, TRIALS))
    b_passes = _generator.binomial(count, b.mean(1), (RESAMPLES, TRIALS))
    return _middle_95_percent((a_passes - b_passes) / count)


def bootstrap_of_pairs(a: Floats, b: Floats, repeats: int) -> TrialIntervals:
    """Return each trial's percentile bootstrap interval, treating every pair of episodes on a task as independent."""
    count = a.shape[1] * repeats
    wins = (a * (1 - b)).mean(1)
    losses = (b * (1 - a)).mean(1)
    draws = _generator.multinomial(count, numpy.stack([wins, losses, 1 - wins - losses], 1), (RESAMPLES, TRIALS))
    return _middle_95_percent((draws[..., 0] - draws[..., 1]) / count)


def _middle_95_percent(resampled_differences: Floats) -> TrialIntervals:
    """Return the bounds of the middle 95% of each trial's resamples, of which there is one in each row."""
    return TrialIntervals(
        low=numpy.quantile(resampled_differences, 0.025, 0),
        high=numpy.quantile(resampled_differences, 0.975, 0),
    )


def false_alarm_rate(tasks: int, repeats: int) -> float:
    """Return the share of trials in which a report on three equal harnesses claims that any two differ."""
    alarms = numpy.zeros(TRIALS, dtype=bool)
    for a, b in combinations(observed_rates(tasks, repeats, (0, 0, 0)), 2):
        intervals = report_intervals(a, b, statistics.ALPHA / 3)
        alarms |= (intervals.low > 0) | (intervals.high < 0)
    return float(alarms.mean())


def t_test_power(a: Floats, b: Floats) -> float:
    """Return the share of trials in which a paired t-test finds that the first harness is the better."""
    is_significant = ttest_rel(a, b, axis=1).pvalue < 0.05
    return float(numpy.mean(is_significant & ((a - b).mean(1) > 0)))


def main() -> None:
    """Print each method's coverage and power, with a row for each size of run."""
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
