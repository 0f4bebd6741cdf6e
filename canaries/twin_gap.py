"""The audit's `twin_gap` check: comparing a model's pass rate on tasks with its pass rate on their twins.

A twin is a copy of a task with its names changed. A model that reasons does as well on both, while a model that
remembers the fix does better on the original.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from taskmine.canaries.findings import Finding, FindingStatus
from taskmine.runs import statistics
from taskmine.runs.formatting import format_difference, format_points
from taskmine.tasks.records.episodes import Episode

# Fewer tasks than this can show a gross gap, but cannot show that there is none.
_TASKS_TO_CLEAR_A_MODEL = 10
_WORST_STATUS_FIRST = ("failed", "inconclusive", "passed")


class _TwinRates(NamedTuple):
    """A model's pass rate on one task, and its pass rate on that task's twins."""

    original: float
    twins: float

    @property
    def gap(self) -> float:
        """Return by how much the pass rate on the original exceeds that on the twins."""
        return statistics.rate_difference(self.original, self.twins)


def check_twin_gap(episodes: Sequence[Episode]) -> Finding | None:
    """Fail if any model does measurably better on original tasks than on their twins.

    The episodes must have verdicts, and must not be on weak twins. Each model is tested separately. The finding has
    the status and figures of the worst, and the reasons and advice of all. None means that no model was run on both
    a task and its twin.
    """
    episodes_by_model = defaultdict(list)
    for episode in episodes:
        episodes_by_model[episode.setup.model or ""].append(episode)
    rates_by_model = {}
    for model in sorted(episodes_by_model):
        rates = _rates_by_task(episodes_by_model[model])
        if rates:
            rates_by_model[model] = rates
    if not rates_by_model:
        return None

    # The models share one allowance for a false alarm (Bonferroni).
    alpha = statistics.ALPHA / len(rates_by_model)
    findings = []
    for model, rates in rates_by_model.items():
        twin_episode_count = sum(episode.twin_of in rates for episode in episodes_by_model[model])
        findings.append(_test_model(model, rates, twin_episode_count / len(rates), alpha))
    return _merge_findings(findings)


def _rates_by_task(episodes: Sequence[Episode]) -> dict[str, _TwinRates]:
    """Return each task's pass rate and that of its twins, over the set-ups and budgets that were run on both."""
    # Each of these is keyed by the original's id, and then by the set-up and budget.
    on_original: dict[str, dict[Hashable, list[bool]]] = defaultdict(dict)
    on_twins: dict[str, dict[Hashable, list[bool]]] = defaultdict(dict)
    for episode in episodes:
        outcomes = on_twins[episode.twin_of] if episode.twin_of else on_original[episode.task]
        conditions = (episode.setup.model_dump_json(), episode.budget)
        outcomes.setdefault(conditions, []).append(bool(episode.passed))

    rates = {}
    for task in sorted(on_original):
        shared = on_original[task].keys() & on_twins[task].keys()
        if shared:
            rates[task] = _TwinRates(
                original=fmean(fmean(on_original[task][conditions]) for conditions in shared),
                twins=fmean(fmean(on_twins[task][conditions]) for conditions in shared),
            )
    return rates


def _test_model(model: str, rates: Mapping[str, _TwinRates], repeats: float, alpha: float) -> Finding:
    """Test whether one model does better on the originals. `repeats` is the mean count of twin episodes per task."""
    gaps = [task_rates.gap for task_rates in rates.values()]
    interval = statistics.paired_interval(gaps, alpha)
    originals_solved = sum(task_rates.original > 0 for task_rates in rates.values())

    status: FindingStatus
    if interval.low > 0:
        status = "failed"
        verdict = "It does better on the originals, as if it remembered them."
    elif len(gaps) < _TASKS_TO_CLEAR_A_MODEL:
        status = "inconclusive"
        verdict = f"It takes {_TASKS_TO_CLEAR_A_MODEL} tasks to clear a model."
    elif originals_solved < statistics.FEWEST_TASKS:
        status = "inconclusive"
        verdict = "It solves too few of the originals for a gap to show."
    else:
        status = "passed"
        detectable = statistics.smallest_detectable_difference(
            len(gaps), statistics.estimate_spread(gaps, repeats), alpha
        )
        verdict = f"No gap is measured; one of {format_points(detectable or 1)} points would be."

    advice = {}
    for task, task_rates in rates.items():
        if _looks_memorised(task_rates.gap, repeats, has_overall_gap=status == "failed"):
            original = format_points(task_rates.original)
            twins = format_points(task_rates.twins)
            advice[task] = f"Looks memorised: {model} passes {original}% on it, {twins}% on its twin."
    return Finding(
        name="twin_gap",
        status=status,
        reason=f"{model}, originals less twins over {len(gaps)} tasks: {format_difference(*interval)}. {verdict}",
        advice=advice,
        examined=tuple(sorted(rates)),
        figures={"gap": interval.mean, "low": interval.low, "high": interval.high, "tasks": len(gaps)},
    )


def _looks_memorised(gap: float, repeats: float, has_overall_gap: bool) -> bool:
    """Tell whether a task's pass rate exceeds its twins' by enough to name the task as memorised.

    Among many tasks some differ by luck, so without a gap over all tasks only the starkest cases are named.
    """
    if has_overall_gap:
        return gap >= 0.5
    return gap == 1 and repeats >= 3


def _merge_findings(findings: Sequence[Finding]) -> Finding:
    """Combine one finding for each model into one, with the worst status and all the reasons and advice."""
    worst_first = sorted(findings, key=lambda finding: _WORST_STATUS_FIRST.index(finding.status))
    advice = {}
    for finding in worst_first:
        advice.update(finding.advice)
    reason = " ".join(finding.reason for finding in worst_first)
    return worst_first[0].model_copy(update={"reason": reason, "advice": advice})
