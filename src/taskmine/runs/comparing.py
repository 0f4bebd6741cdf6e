"""One set-up against another, task by task."""

from collections.abc import Mapping
from statistics import fmean

from taskmine.core.documents import FrozenModel
from taskmine.runs import statistics
from taskmine.runs.arms import Cell


class Comparison(FrozenModel):
    a: str
    b: str
    delta: float  # a's pass rate less b's
    low: float
    high: float
    confidence: float  # of this one interval
    tasks: int
    detectable: float | None
    verdict: str
    differs_in: tuple[str, ...] = ()
    unpaired: int = 0  # tasks that only one ran, or that they ran in different versions or under different budgets
    errors: int = 0  # episodes left out
    worst_case: float  # the delta if each of those had gone against a
    best_case: float
    flipped: dict[str, float]  # the tasks whose own difference is half or more

    @property
    def is_measured(self) -> bool:
        return self.low > 0 or self.high < 0


def points(share: float, signed: bool = False) -> str:
    """Never rounded to nothing, which would make a bound look as if it touched zero."""
    return f"{100 * share:{'+' if signed else ''}.{1 if 0 < abs(share) < 0.01 else 0}f}"


def spoken(delta: float, low: float, high: float) -> str:
    return f"{points(delta, True)} points, from {points(low, True)} to {points(high, True)}"


def compare(
    a: str, b: str, pairs: Mapping[str, tuple[Cell, Cell]], alpha: float = statistics.ALPHA
) -> Comparison | None:
    """None if no task has a verdict on both sides."""
    judged = {task: pair for task, pair in pairs.items() if pair[0].judged and pair[1].judged}
    if not judged:
        return None
    differences = {task: round(ours.rate - theirs.rate, 12) for task, (ours, theirs) in judged.items()}
    values = list(differences.values())
    delta, low, high = statistics.paired_interval(values, alpha)
    repeats = fmean(cell.judged for pair in judged.values() for cell in pair)
    smallest = statistics.detectable(len(values), statistics.spread_of(values, repeats), alpha)
    count = f"{len(values)} task{'s' * (len(values) != 1)}"
    if low > 0 or high < 0:
        leader, other, least, most = (a, b, low, high) if delta > 0 else (b, a, -high, -low)
        verdict = (
            f"{leader} beats {other} by {points(abs(delta))} points ({points(least)} to {points(most)}), over {count}."
        )
    else:
        reach = f"could show one of {points(smallest)} points or more" if smallest else "cannot show one"
        verdict = f"{a} against {b}: no difference measured ({spoken(delta, low, high)}). {count.capitalize()} {reach}."
    return Comparison(
        a=a,
        b=b,
        delta=delta,
        low=low,
        high=high,
        confidence=1 - alpha,
        tasks=len(values),
        detectable=smallest,
        verdict=verdict,
        errors=sum(len(cell.episodes) - cell.judged for pair in pairs.values() for cell in pair),
        worst_case=fmean(ours.bound(False) - theirs.bound(True) for ours, theirs in pairs.values()),
        best_case=fmean(ours.bound(True) - theirs.bound(False) for ours, theirs in pairs.values()),
        flipped={task: difference for task, difference in differences.items() if abs(difference) >= 0.5},
    )
