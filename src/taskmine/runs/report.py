"""From episodes to a report. Pure functions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from statistics import fmean, median

from taskmine.core.documents import FrozenModel, Record
from taskmine.runs import statistics
from taskmine.runs.arms import Arm, arms_of, paired
from taskmine.runs.comparing import Comparison, compare, points
from taskmine.tasks.records.episodes import Episode, Usage

FAILURES = {
    "out_of_budget": "out of budget",
    "wrong": "finished but wrong",
    "broke_tests": "broke other tests",
    "tampered": "tampered",
    "error": "our error",
}


class SetupResult(FrozenModel):
    name: str
    harness: str
    model: str | None
    variables: dict[str, str]
    tasks: int  # with a verdict
    episodes: int
    pass_rate: float | None  # the mean over tasks of each one's share of passes, which is pass@1
    low: float | None
    high: float | None
    pass_at_k: dict[int, float]
    failures: dict[str, int]
    passed_but_tampered: int
    usage: Usage  # for an episode; None is not collected
    cost_per_solved: float | None
    seconds: float | None  # the median
    model_ids: dict[str, int]


class CurvePoint(FrozenModel):
    name: str
    limit: str
    value: int
    pass_rate: float
    low: float
    high: float


class Report(Record):
    runs: tuple[str, ...]
    harnesses: tuple[SetupResult, ...]
    comparisons: tuple[Comparison, ...]
    curve: tuple[CurvePoint, ...]
    grid: dict[str, dict[str, tuple[int, int]]]  # by task and set-up: passes, and episodes with a verdict
    warnings: tuple[str, ...]


def failure_kind(episode: Episode) -> str | None:
    if episode.passed is not False:
        return None if episode.passed else "error"
    if episode.tampered or episode.ended != "finished":
        return "tampered" if episode.tampered else "out_of_budget"
    return "broke_tests" if episode.verdict == "pass_to_pass_broken" else "wrong"


def _mean(values: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    listed = list(values)
    return None if None in listed or not listed else fmean(value or 0 for value in listed)


def standing(arm: Arm) -> SetupResult:
    cells = [cell for cell in arm.cells.values() if cell.judged]
    judged = [episode for episode in arm.episodes if episode.passed is not None]
    rate, low, high = statistics.rate_interval([cell.rate for cell in cells]) if cells else (None, None, None)
    fewest = min((cell.judged for cell in cells), default=0)
    means = {name: _mean(getattr(episode.usage, name) for episode in judged) for name in Usage.model_fields}
    cost, passes = means.pop("cost"), sum(cell.passed for cell in cells)
    times = [episode.seconds for episode in judged if episode.seconds is not None]
    kinds = Counter(map(failure_kind, arm.episodes))
    return SetupResult(
        name=arm.name,
        harness=arm.setup.harness,
        model=arm.setup.model,
        variables=arm.setup.variables,
        tasks=len(cells),
        episodes=len(arm.episodes),
        pass_rate=rate,
        low=low,
        high=high,
        pass_at_k={
            k: fmean(statistics.pass_at_k(cell.judged, cell.passed, k) for cell in cells)
            for k in sorted({1, 2, 3, 5, 10, 100, fewest})
            if 0 < k <= fewest
        },
        failures={kind: kinds[kind] for kind in FAILURES},
        passed_but_tampered=sum(bool(episode.passed and episode.tampered) for episode in judged),
        usage=Usage(cost=cost, **{name: None if mean is None else round(mean) for name, mean in means.items()}),
        cost_per_solved=cost * len(judged) / passes if cost is not None and passes else None,
        seconds=median(times) if times else None,
        model_ids=Counter(name for episode in arm.episodes for name in episode.model_ids),
    )


def _differences(a: Arm, b: Arm) -> tuple[str, ...]:
    """Variables can only be held against each other between harnesses of one kind."""
    ours, theirs = a.variables, b.variables
    if not (a.setup.model and b.setup.model and ("system_prompt" in ours) == ("system_prompt" in theirs)):
        return (
            "the whole harness",
            *["model"] * bool(a.setup.model and b.setup.model and ours["model"] != theirs["model"]),
        )
    keys = (
        ours.keys() | theirs.keys()
        if ours.get("context") == theirs.get("context")
        else (ours.keys() | theirs.keys()) - {"context_tokens"}
    )
    differing = tuple(sorted(key for key in keys if ours.get(key) != theirs.get(key)))
    return differing or ("the whole harness",) * (a.setup.harness_digest != b.setup.harness_digest)


def _comparisons(arms: Sequence[Arm]) -> list[Comparison]:
    """The intervals are widened to hold together, so that more set-ups do not mean more false alarms."""
    couples = [(a, b, pairs) for a, b in combinations(arms, 2) if (pairs := paired(a, b))]
    found = []
    for a, b, pairs in couples:
        if comparison := compare(a.name, b.name, pairs, statistics.ALPHA / len(couples)):
            unpaired = len(a.versions.keys() | b.versions.keys()) - len(pairs)
            found.append(comparison.model_copy(update={"differs_in": _differences(a, b), "unpaired": unpaired}))
    return found


def _curve(arms: Sequence[Arm]) -> Iterator[CurvePoint]:
    """For each set-up that ran under several budgets, over the tasks that all of them have."""
    families = defaultdict(list)
    for arm in (arm for arm in arms if len(arm.limits) == 1 and arm.limits[0][1]):
        families[arm.setup.model_dump_json()].append(arm)
    for family in (family for family in families.values() if len(family) > 1):
        versions = [{(t, c.episodes[0].task_version) for t, c in arm.cells.items() if c.judged} for arm in family]
        common = [task for task, _ in set.intersection(*versions)]
        setup = family[0].setup
        name = setup.harness if len({arm.setup.model for arm in arms}) == 1 else f"{setup.harness} ({setup.model})"
        for arm in family if common else ():
            rate, low, high = statistics.rate_interval([arm.cells[task].rate for task in common])
            limit, value = arm.limits[0]
            yield CurvePoint(name=name, limit=limit, value=value or 0, pass_rate=rate, low=low, high=high)


def _warnings(
    arms: Sequence[Arm], standings: Sequence[SetupResult], comparisons: Sequence[Comparison]
) -> Iterator[str]:
    for arm, own in zip(arms, standings, strict=True):
        if len(own.model_ids) > 1:
            yield f"The model behind {own.name} changed: its replies came from {', '.join(sorted(own.model_ids))}."
        if older := sum(len(versions) > 1 for versions in arm.versions.values()):
            yield f"{own.name} also ran older versions of {older} of its tasks, which its pass rate leaves out."
    for c in comparisons:
        if len(c.differs_in) > 1:
            yield f"{c.a} and {c.b} differ in {' and '.join(c.differs_in)}, so no one of these can take the credit."
        if c.unpaired:
            yield f"{c.a} and {c.b} share no version and budget of {c.unpaired} of the tasks, so those are not paired."
        if c.errors:
            yield (
                f"Our errors left {c.errors} of the episodes of {c.a} and {c.b} unjudged; with them, the difference "
                f"would lie between {points(c.worst_case, True)} and {points(c.best_case, True)} points."
            )
    compared = {(c.a, c.b) for c in comparisons}
    for a, b in combinations(arms, 2):
        is_ladder = any(arm.setup == a.setup and arm.limits == b.limits for arm in arms)
        if (a.name, b.name) not in compared and (not is_ladder or a.limits == b.limits):
            yield f"{a.name} and {b.name} are not compared: no task has a verdict from both, in one version and budget."


def build_report(episodes: Sequence[Episode]) -> Report:
    arms = arms_of(episodes)
    standings, comparisons = [*map(standing, arms)], _comparisons(arms)
    grid = defaultdict[str, dict[str, tuple[int, int]]](dict)
    for arm in arms:
        for task, cell in arm.cells.items():
            grid[task][arm.name] = (cell.passed, cell.judged)
    return Report(
        runs=tuple(sorted({episode.run for episode in episodes})),
        harnesses=tuple(standings),
        comparisons=tuple(comparisons),
        curve=tuple(_curve(arms)),
        grid=dict(sorted(grid.items())),
        warnings=tuple(_warnings(arms, standings, comparisons)),
    )
