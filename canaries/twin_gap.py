"""Originals against their twins. A model that reasons does as well on both, and one that remembers does not."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from taskmine.canaries.findings import Finding, Status
from taskmine.runs import statistics
from taskmine.runs.comparing import points, spoken
from taskmine.tasks.records.episodes import Episode

ENOUGH_TO_CLEAR = 10  # fewer tasks can show a gross gap, but not that there is none


def _rates(episodes: Sequence[Episode]) -> dict[str, tuple[float, float]]:
    """For each task: on the original and on its twins, over the set-ups and budgets that met both."""
    cells = defaultdict[tuple[str, str, object], tuple[list[bool], list[bool]]](lambda: ([], []))
    for e in episodes:
        cells[e.twin_of or e.task, e.setup.model_dump_json(), e.budget][bool(e.twin_of)].append(bool(e.passed))
    pairs = defaultdict(list)
    for (task, *_), (originals, twins) in cells.items():
        if originals and twins:
            pairs[task].append((fmean(originals), fmean(twins)))
    return {task: (fmean(a for a, _ in found), fmean(b for _, b in found)) for task, found in pairs.items()}


def _of_one(model: str, rates: dict[str, tuple[float, float]], repeats: float, alpha: float) -> Finding:
    gaps = {task: round(original - twin, 12) for task, (original, twin) in rates.items()}
    gap, low, high = statistics.paired_interval([*gaps.values()], alpha)
    smallest = statistics.detectable(len(gaps), statistics.spread_of([*gaps.values()], repeats), alpha)
    status: Status = "inconclusive"
    if low > 0:
        status, verdict = "failed", "It does better on the originals, as if it remembered them."
    elif len(gaps) < ENOUGH_TO_CLEAR:
        verdict = f"It takes {ENOUGH_TO_CLEAR} tasks to clear a model."
    elif sum(bool(original) for original, _ in rates.values()) < statistics.FEWEST_TASKS:
        verdict = "It solves too few of the originals for a gap to show."
    else:
        status, verdict = "passed", f"No gap is measured; one of {points(smallest or 1)} points would be."
    # Among many tasks some differ by luck, so without a gap overall only the starkest are named.
    suspects = (task for task, size in gaps.items() if (size >= 0.5 if low > 0 else size == 1 and repeats >= 3))
    return Finding(
        name="twin_gap",
        status=status,
        reason=f"{model}, originals less twins over {len(gaps)} tasks: {spoken(gap, low, high)}. {verdict}",
        advice={
            task: "Looks memorised: {} passes {}% on it, {}% on its twin.".format(model, *map(points, rates[task]))
            for task in suspects
        },
        examined=tuple(sorted(gaps)),
        figures={"gap": gap, "low": low, "high": high, "tasks": len(gaps)},
    )


def twin_gap(episodes: Sequence[Episode]) -> Finding | None:
    """From judged episodes on originals and on twins that are not weak. Each model is tested; the worst is told."""
    by_model = defaultdict(list)
    for episode in episodes:
        by_model[episode.setup.model or ""].append(episode)
    rates = {model: found for model, own in sorted(by_model.items()) if (found := _rates(own))}
    findings = []
    for model, found in rates.items():
        repeats = sum(episode.twin_of in found for episode in by_model[model]) / len(found)
        findings.append(_of_one(model, found, repeats, statistics.ALPHA / len(rates)))
    findings.sort(key=lambda finding: ("failed", "inconclusive", "passed").index(finding.status))
    merged = {
        "reason": " ".join(finding.reason for finding in findings),
        "advice": {task: text for finding in findings for task, text in finding.advice.items()},
    }
    return findings[0].model_copy(update=merged) if findings else None
