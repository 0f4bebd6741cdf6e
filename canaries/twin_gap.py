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

# With fewer tasks than this, a large gap between pass rates can still fail the check, but the check cannot pass.
_TASKS_TO_CLEAR_A_MODEL = 10
_WORST_STATUS_FIRST = ("failed", "inconclusive", "passed")


class _TwinRates(NamedTuple):
    """A model's pass rate on one task, and its pass rate on that task's twins."""

    original: float
    twins: float

    @property
    def gap(self) -> float:
        """Return the pass rate on the original task minus the pass rate on its twins."""
        return statistics.rate_difference(self.original, self.twins)


def check_twin_gap(episodes: Sequence[Episode]) -> Finding | None:
    """Run the audit's `twin_gap` check, which fails if any model does better on tasks than on their twins.

    `episodes` must all be graded attempts. The caller must leave out twins that differ too little from their originals.

    Each model is tested separately, and the worst status wins. Return None if no model attempted both a task and its
    twin.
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
    """Return the pass rates on each original task and on its twins, keyed by the original's id.

    An attempt counts only if the same agent, with the same budget, tried both the task and a twin. Each pairing of
    agent and budget has equal weight. A task is left out if no attempt counts.
    """
    # Both dicts are keyed by the original task's id, and then by the agent's configuration and budget.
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
    """Test whether one model passes original tasks significantly more often than their twins, and return the result.

    `rates` maps each task's id to the model's pass rates on the task and on its twins. `repeats` is the mean number of
    attempts on each task's twins. `alpha` is the significance level. The result also has advice on each task that looks
    memorised.
    """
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
    """Return whether a model seems to have memorised one task.

    `gap` is the pass rate on the task minus the pass rate on its twins. `repeats` is the mean number of attempts on a
    task's twins. `has_overall_gap` says whether the model also does significantly worse on twins across all tasks. If
    not, this task needs stronger evidence, because among many tasks a few show a gap by chance.
    """
    if has_overall_gap:
        return gap >= 0.5
    return gap == 1 and repeats >= 3


def _merge_findings(findings: Sequence[Finding]) -> Finding:
    """Combine several models' `twin_gap` results into one result, which has the worst of their statuses.

    The `reason` texts are joined. If several results have advice on one task, only one piece of advice is kept.
    """
    worst_first = sorted(findings, key=lambda finding: _WORST_STATUS_FIRST.index(finding.status))
    advice = {}
    for finding in worst_first:
        advice.update(finding.advice)
    reason = " ".join(finding.reason for finding in worst_first)
    return worst_first[0].model_copy(update={"reason": reason, "advice": advice})
