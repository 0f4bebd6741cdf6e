"""The report's budget curve, which shows how an agent's pass rate changes as it gets more turns, time or tokens."""

from collections import defaultdict
from collections.abc import Sequence

from taskmine.core.documents import FrozenModel
from taskmine.runs import statistics
from taskmine.runs.grouping import SetupEpisodes


class CurvePoint(FrozenModel):
    """One point of a budget curve: an agent's pass rate when the budget field `limit` is set to `value`.

    For example, `limit` is "max_turns" and `value` is 40. `low` and `high` bound the pass rate's 95% interval.
    """

    name: str
    limit: str
    value: int
    pass_rate: float
    low: float
    high: float


def budget_curve(setups: Sequence[SetupEpisodes]) -> list[CurvePoint]:
    """Return the points for a chart of pass rate against budget. Only agents that ran under several budgets appear.

    The budgets must differ in exactly one limit, such as `max_turns`, or else the result is empty. Attempts that ran
    without that limit are left out.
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
    """Return the pass rate of the agent called `name` under each of its budgets, as points for a chart.

    Each of `groups` holds the agent's attempts under one budget. A task counts only if the same version of the task was
    graded under every budget. If no task counts, the result is empty.
    """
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
    """Return the (id, version) of each task that has at least one graded attempt in `group`."""
    return {(task, episodes.version) for task, episodes in group.by_task.items() if episodes.verdict_count}
