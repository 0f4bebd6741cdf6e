"""Comparing the pass rates of two set-ups task by task. A set-up is a harness, a model and their settings."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean

from taskmine.core.documents import FrozenModel
from taskmine.runs import statistics
from taskmine.runs.formatting import format_difference, format_points
from taskmine.runs.grouping import SetupEpisodes, TaskPair, pair_tasks

_WHOLE_HARNESS = "the whole harness"
_FLIPPED_DIFFERENCE = 0.5


class Comparison(FrozenModel):
    """The difference in pass rate between the two agents named `a` and `b`, on the tasks graded for both."""

    a: str
    b: str
    delta: float  # This is a's pass rate minus b's, and `low` and `high` are the bounds of its interval.
    low: float
    high: float
    confidence: float  # The confidence level of this one interval.
    tasks: int
    detectable: float | None  # The smallest difference that these tasks could show. None if they are too few.
    verdict: str  # The result in words, for the reader.
    differs_in: tuple[str, ...] = ()  # The names of the settings in which a and b differ.
    unpaired: int = 0  # Tasks that only one side ran, or that the two ran in different versions or budgets.
    errors: int = 0  # Episodes that were left out because they have no verdict.
    worst_case: float  # What `delta` would be if each of those episodes had gone against a.
    best_case: float  # What `delta` would be if each of them had gone in a's favour.
    flipped: dict[str, float]  # The tasks on which the pass rates differ by half or more, with that difference.

    @property
    def is_measured(self) -> bool:
        """Tell whether the difference is statistically significant, that is, its confidence interval excludes zero."""
        return self.low > 0 or self.high < 0


def compare(a: str, b: str, pairs: Mapping[str, TaskPair], alpha: float = statistics.ALPHA) -> Comparison | None:
    """Compute the difference in pass rate between the agents named `a` and `b`, with its confidence interval.

    `pairs` maps each task id to both agents' attempts at that task. An `alpha` of 0.05 gives a 95% interval. Return
    None if no task has a graded attempt from both agents.
    """
    judged = {task: pair for task, pair in pairs.items() if pair.a.verdict_count and pair.b.verdict_count}
    if not judged:
        return None
    differences = {
        task: statistics.rate_difference(pair.a.pass_rate, pair.b.pass_rate) for task, pair in judged.items()
    }
    values = list(differences.values())
    interval = statistics.paired_interval(values, alpha)
    repeats = fmean(pair.a.verdict_count + pair.b.verdict_count for pair in judged.values()) / 2
    detectable = statistics.smallest_detectable_difference(
        len(values), statistics.estimate_spread(values, repeats), alpha
    )
    return Comparison(
        a=a,
        b=b,
        delta=interval.mean,
        low=interval.low,
        high=interval.high,
        confidence=1 - alpha,
        tasks=len(values),
        detectable=detectable,
        verdict=_verdict_sentence(a, b, interval, len(values), detectable),
        errors=sum(pair.a.error_count + pair.b.error_count for pair in pairs.values()),
        worst_case=fmean(pair.a.worst_pass_rate - pair.b.best_pass_rate for pair in pairs.values()),
        best_case=fmean(pair.a.best_pass_rate - pair.b.worst_pass_rate for pair in pairs.values()),
        flipped={task: size for task, size in differences.items() if abs(size) >= _FLIPPED_DIFFERENCE},
    )


def compare_all(setups: Sequence[SetupEpisodes]) -> list[Comparison]:
    """Compare the pass rates of every two agents in `setups`, skipping any two that have no graded task in common.

    Each confidence interval is widened for the number of comparisons (the Bonferroni correction), so that comparing
    more agents does not bring more false alarms.
    """
    comparable = []
    for a, b in combinations(setups, 2):
        pairs = pair_tasks(a, b)
        if pairs:
            comparable.append((a, b, pairs))

    comparisons = []
    for a, b, pairs in comparable:
        comparison = compare(a.name, b.name, pairs, statistics.ALPHA / len(comparable))
        if comparison is None:
            continue
        unpaired = len(a.variants.keys() | b.variants.keys()) - len(pairs)
        comparisons.append(comparison.model_copy(update={"differs_in": _what_differs(a, b), "unpaired": unpaired}))
    return comparisons


def _verdict_sentence(a: str, b: str, interval: statistics.Interval, tasks: int, detectable: float | None) -> str:
    """Return text that says which of the agents named `a` and `b` is better, or that no difference was measured.

    `interval` is a's pass rate minus b's, measured on `tasks` tasks. `detectable` is the smallest difference that so
    many tasks could reveal, or None if they are too few to reveal any.
    """
    task_count = "1 task" if tasks == 1 else f"{tasks} tasks"
    if interval.low > 0:
        return f"{a} beats {b} by {_lead(interval.mean, interval.low, interval.high)}, over {task_count}."
    if interval.high < 0:
        return f"{b} beats {a} by {_lead(-interval.mean, -interval.high, -interval.low)}, over {task_count}."
    reach = f"could show one of {format_points(detectable)} points or more" if detectable else "cannot show one"
    return f"{a} against {b}: no difference measured ({format_difference(*interval)}). {task_count} {reach}."


def _lead(size: float, least: float, most: float) -> str:
    """Format the better agent's lead with its confidence interval: 0.83, 0.61 and 0.94 give "83 points (61 to 94)"."""
    return f"{format_points(size)} points ({format_points(least)} to {format_points(most)})"


def _what_differs(a: SetupEpisodes, b: SetupEpisodes) -> tuple[str, ...]:
    """Return the names of the settings in which the agents `a` and `b` differ, such as ("model", "tools").

    Some harnesses cannot be compared setting by setting. The result then includes the phrase "the whole harness". That
    happens in any of these cases:

    - At least one of the agents uses no model.
    - One agent is a Harness class, and the other is not (for example, Codex).
    - All settings match, but the hashes of the harnesses' prompts and tools differ.
    """
    if not a.setup.model or not b.setup.model:
        return (_WHOLE_HARNESS,)

    # Only a harness that runs in taskmine's own agent loop has this variable, and other harnesses have other settings.
    if ("system_prompt" in a.variables) != ("system_prompt" in b.variables):
        if a.variables["model"] != b.variables["model"]:
            return (_WHOLE_HARNESS, "model")
        return (_WHOLE_HARNESS,)

    names = a.variables.keys() | b.variables.keys()
    if a.variables.get("context") != b.variables.get("context"):
        # The token limit is a part of the context strategy, so it is not a second difference.
        names.discard("context_tokens")
    differing = tuple(name for name in sorted(names) if a.variables.get(name) != b.variables.get(name))
    if not differing and a.setup.harness_digest != b.setup.harness_digest:
        return (_WHOLE_HARNESS,)
    return differing
