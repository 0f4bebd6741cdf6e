"""The pass rate as a function of the budget, for set-ups that ran the same tasks under several budgets."""

from collections import defaultdict
from collections.abc import Sequence

from taskmine.core.documents import FrozenModel
from taskmine.runs import statistics
from taskmine.runs.grouping import SetupEpisodes


class CurvePoint(FrozenModel):
    """The pass rate of one set-up, with its interval, at one value of a budget limit such as `max_turns`."""

    name: str
    limit: str
    value: int
    pass_rate: float
    low: float
    high: float


def budget_curve(setups: Sequence[SetupEpisodes]) -> list[CurvePoint]:
    """Return a point for each budget of each set-up that ran under several.

    The result is empty unless exactly one of the budget's limits varies. An unlimited budget gives no point.
    """
    budgets_by_setup = defaultdict(list)
    for group in setups:
        if len(group.limits) == 1 and group.limits[0].value:
            budgets_by_setup[group.setup.model_dump_json()].append(group)

    has_one_model = len({group.setup.model for group in setups}) == 1
    points = []
    for groups in budgets_by_setup.values():
        if len(groups) > 1:
            setup = groups[0].setup
            name = setup.harness if has_one_model else f"{setup.harness} ({setup.model})"
            points.extend(_points_of_one_setup(name, groups))
    return points


def _points_of_one_setup(name: str, groups: Sequence[SetupEpisodes]) -> list[CurvePoint]:
    """Return one set-up's pass rate under each budget, over the tasks that have a verdict under all of them."""
    shared_versions = set.intersection(*(_judged_task_versions(group) for group in groups))
    if not shared_versions:
        return []
    points = []
    for group in groups:
        interval = statistics.rate_interval([group.by_task[task].pass_rate for task, _version in shared_versions])
        (limit,) = group.limits
        points.append(
            CurvePoint(
                name=name,
                limit=limit.name,
                value=limit.value or 0,
                pass_rate=interval.mean,
                low=interval.low,
                high=interval.high,
            )
        )
    return points


def _judged_task_versions(group: SetupEpisodes) -> set[tuple[str, str]]:
    """Return the id and version of each task on which a set-up has a verdict."""
    return {(task, episodes.version) for task, episodes in group.by_task.items() if episodes.verdict_count}
