"""The columns of the report: the figures that it gives for each agent, in JSON, in the terminal and in HTML.

To add a column, edit only this file:

1. Add a field to `SetupResult`. That puts it in `taskmine report --json`, under `harnesses`.
2. Compute it in `summarise_setup`.
3. Add an entry to `REPORT_COLUMNS`, with a heading for each table that should show it.

`taskmine.cli.report` and `taskmine.pages.report` build their tables from `REPORT_COLUMNS`, and need no change. The
user's description of each figure is in docs/reports.md.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from taskmine.core.documents import FrozenModel
from taskmine.runs import statistics
from taskmine.runs.formatting import format_amount, format_percent
from taskmine.runs.grouping import SetupEpisodes, TaskEpisodes
from taskmine.tasks.records.episodes import Episode, Usage

# Each kind of failure that `_failure_kind` returns, with the heading of the column that counts it.
FAILURE_HEADINGS = {
    "out_of_budget": "out of budget",
    "wrong": "finished but wrong",
    "broke_tests": "broke other tests",
    "tampered": "tampered",
    "error": "our error",
}
_USUAL_K = {1, 2, 3, 5, 10, 100}


class SetupResult(FrozenModel):
    """One row of the report: how a set-up (a harness, a model and their settings) did over all of its tasks."""

    name: str
    harness: str
    model: str | None
    variables: dict[str, str]
    tasks: int  # Only the tasks that have a verdict are counted.
    episodes: int
    pass_rate: float | None  # The mean over tasks of each task's share of passes (pass@1). None with no verdict.
    low: float | None  # `low` and `high` bound the pass rate's 95% interval.
    high: float | None
    pass_at_k: dict[int, float]
    failures: dict[str, int]  # Counts of episodes, by the keys of FAILURE_HEADINGS.
    passed_but_tampered: int
    usage: Usage  # The mean for one episode.
    cost_per_solved: float | None  # None if the cost is unknown or nothing was solved.
    seconds: float | None  # The median for one episode.
    model_ids: dict[str, int]  # The ids that the model's replies gave, each with its count of episodes.


@dataclass(frozen=True)
class ReportColumn:
    """One column of the report, which may appear in several of the report's tables.

    `cell` returns the column's text for one agent's row. Each other field stands for one table, and holds the column's
    heading in that table. A heading of None leaves the column out of the table.
    """

    cell: Callable[[SetupResult], str]
    terminal: str | None = None  # The first table that `taskmine report` prints.
    page_summary: str | None = None  # The table at the top of the HTML page.
    page_episodes: str | None = None  # The table under "Episodes" on the HTML page.


def _interval_cell(result: SetupResult) -> str:
    """Return the pass rate's confidence interval as text, such as "40% to 75%", or "" if no attempt was graded."""
    if not result.tasks:
        return ""
    return f"{format_percent(result.low)} to {format_percent(result.high)}"


def _largest_k_cell(result: SetupResult) -> str:
    """Return pass@k for the largest k available, such as "@5 80%", or "" if no attempt was graded."""
    if not result.pass_at_k:
        return ""
    k = max(result.pass_at_k)
    return f"@{k} {format_percent(result.pass_at_k[k])}"


def _cost_per_solved_cell(result: SetupResult) -> str:
    """Return the cost per passing attempt as text, or "none solved" if no attempt passed."""
    if not result.pass_rate:
        return "none solved"
    return format_amount(result.cost_per_solved)


# Every table begins with the set-up's name. The page shows the pass rate, its interval and pass@k as well, but with
# markup of their own, which is in pages/templates/report.html.
REPORT_COLUMNS = (
    ReportColumn(lambda result: str(result.tasks), terminal="tasks"),
    ReportColumn(lambda result: format_percent(result.pass_rate), terminal="pass rate"),
    ReportColumn(_interval_cell, terminal="95% interval"),
    ReportColumn(_largest_k_cell, terminal="pass@k"),
    ReportColumn(
        lambda result: format_amount(result.usage.input_tokens), terminal="tokens in", page_episodes="Tokens in"
    ),
    ReportColumn(lambda result: format_amount(result.usage.output_tokens), terminal="out", page_episodes="Tokens out"),
    ReportColumn(lambda result: format_amount(result.usage.cost), terminal="cost", page_episodes="Cost"),
    ReportColumn(_cost_per_solved_cell, page_summary="Cost for each solved task"),
    ReportColumn(lambda result: format_amount(result.seconds), terminal="seconds", page_summary="Seconds an attempt"),
)


def summarise_setup(group: SetupEpisodes) -> SetupResult:
    """Compute one agent's row of the report (pass rate, failures, cost and so on) from its attempts.

    An attempt that could not be graded is counted as an error, and does not affect the pass rate, cost or time.
    """
    tasks = [task for task in group.by_task.values() if task.verdict_count]
    judged = [episode for episode in group.episodes if episode.passed is not None]
    interval = statistics.rate_interval([task.pass_rate for task in tasks]) if tasks else None
    usage = _mean_usage(judged)
    return SetupResult(
        name=group.name,
        harness=group.setup.harness,
        model=group.setup.model,
        variables=group.setup.variables,
        tasks=len(tasks),
        episodes=len(group.episodes),
        pass_rate=interval.mean if interval else None,
        low=interval.low if interval else None,
        high=interval.high if interval else None,
        pass_at_k=_mean_pass_at_k(tasks),
        failures=_count_failures(group.episodes),
        passed_but_tampered=sum(episode.tampered for episode in judged if episode.passed),
        usage=usage,
        cost_per_solved=_cost_per_solved(judged, usage.cost),
        seconds=_median_seconds(judged),
        model_ids=_count_model_ids(group.episodes),
    )


def _mean_pass_at_k(tasks: Sequence[TaskEpisodes]) -> dict[int, float]:
    """Return the mean pass@k over `tasks`, keyed by k. pass@k is the chance that any of k attempts passes.

    The task with the fewest graded attempts sets the largest k. The smaller keys come from 1, 2, 3, 5, 10 and 100. For
    example, 7 attempts at each task give the keys 1, 2, 3, 5 and 7.
    """
    if not tasks:
        return {}
    largest_k = min(task.verdict_count for task in tasks)
    means = {}
    for k in sorted(_USUAL_K | {largest_k}):
        if k <= largest_k:
            means[k] = fmean(statistics.pass_at_k(task.verdict_count, task.pass_count, k) for task in tasks)
    return means


def _failure_kind(episode: Episode) -> str | None:
    """Return why an episode did not pass, as a key of FAILURE_HEADINGS, or None if it passed."""
    if episode.passed:
        return None
    if episode.passed is None:
        return "error"
    if episode.tampered:
        return "tampered"
    if episode.ended != "finished":
        return "out_of_budget"
    if episode.verdict == "pass_to_pass_broken":
        return "broke_tests"
    return "wrong"


def _count_failures(episodes: Sequence[Episode]) -> dict[str, int]:
    """Count the episodes by kind of failure, such as "out_of_budget". Kinds that did not occur get a zero."""
    counts = Counter(_failure_kind(episode) for episode in episodes)
    return {kind: counts[kind] for kind in FAILURE_HEADINGS}


def _mean_usage(episodes: Sequence[Episode]) -> Usage:
    """Return the mean token counts and cost per episode. A figure is None, not zero, if any episode lacks it."""
    means = {}
    for name in Usage.model_fields:
        values = [getattr(episode.usage, name) for episode in episodes]
        if values and None not in values:
            mean = fmean(values)
            means[name] = mean if name == "cost" else round(mean)
    return Usage.model_validate(means)


def _cost_per_solved(episodes: Sequence[Episode], mean_cost: float | None) -> float | None:
    """Return the total cost of `episodes` divided by the number that passed.

    `mean_cost` is the average cost of one episode. Return None if `mean_cost` is None or no episode passed.
    """
    passes = sum(episode.passed is True for episode in episodes)
    if mean_cost is None or not passes:
        return None
    return mean_cost * len(episodes) / passes


def _median_seconds(episodes: Sequence[Episode]) -> float | None:
    """Return the median duration of the episodes that recorded one, or None if none did."""
    durations = [episode.seconds for episode in episodes if episode.seconds is not None]
    return median(durations) if durations else None


def _count_model_ids(episodes: Sequence[Episode]) -> dict[str, int]:
    """Return a dict that maps each model id to the number of attempts (episodes) in which a reply gave that id."""
    counts: Counter[str] = Counter()
    for episode in episodes:
        for model_id in episode.model_ids:
            counts[model_id] += 1
    return counts
