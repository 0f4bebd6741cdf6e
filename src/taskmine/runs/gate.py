"""The regression gate: one set-up now, against a stored run, on a fixed few tasks."""

from collections.abc import Mapping, Sequence

from taskmine.core.cache import digest
from taskmine.core.documents import Record
from taskmine.core.errors import InputError, MachineryError
from taskmine.runs import statistics
from taskmine.runs.arms import Arm, Cell, arms_of
from taskmine.runs.comparing import Comparison, compare, points, spoken
from taskmine.tasks.records.episodes import Episode
from taskmine.tasks.records.task import StoredTask


class Gate(Record):
    run: str
    against: str
    dropped: bool
    smallest_drop: float | None
    verdict: str
    comparison: Comparison


def baseline(episodes: Sequence[Episode], name: str | None) -> Arm:
    arms = arms_of(episode for episode in episodes if not episode.twin_of)
    named = [arm for arm in arms if arm.name == name] or [arm for arm in arms if name in (None, arm.setup.harness)]
    if len(named) != 1:
        raise InputError(f"Say which stored set-up to hold to, with --baseline: {', '.join(a.name for a in arms)}.")
    return named[0]


def subset(arm: Arm, tasks: Mapping[str, StoredTask], size: int) -> dict[str, Cell]:
    """Chosen by id alone. Taking the tasks that the baseline did well on would make luck look like a drop."""
    cells = {
        task: cell for task, cell in arm.cells.items() if task in tasks and cell.judged and cell.episodes[0].budget
    }
    usable = [task for task, cell in cells.items() if cell.episodes[0].task_version == tasks[task].version]
    if min(len(usable), size) < statistics.FEWEST_TASKS:
        raise InputError(
            f"A gate needs {statistics.FEWEST_TASKS} tasks to see any drop, and has {min(len(usable), size)} that are "
            "as they were in the stored run; store a run of more."
        )
    return {task: cells[task] for task in sorted(usable, key=digest)[:size]}


def judge(run: str, against: str, before: Mapping[str, Cell], episodes: Sequence[Episode]) -> Gate:
    now = {task: Cell([episode for episode in episodes if episode.task == task]) for task in before}
    comparison = compare("now", against, {task: (now[task], before[task]) for task in before if now[task].episodes})
    dropped = bool(comparison and comparison.high < 0)
    if not comparison or not (dropped or (comparison.tasks == len(before) and not comparison.errors)):
        why = next((episode.detail for episode in episodes if episode.passed is None), "A cap was reached.")
        raise MachineryError(f"The gate cannot pass with episodes unjudged; repeat it with `--run {run}`. {why}")
    bounds = spoken(comparison.delta, comparison.low, comparison.high)
    reach = f"On {comparison.tasks} tasks it can see a drop of {points(comparison.detectable or 1)} points or more."
    verdict = f"{'The pass rate dropped' if dropped else 'No drop measured'} ({bounds}). {reach}"
    return Gate(
        run=run,
        against=against,
        dropped=dropped,
        smallest_drop=comparison.detectable,
        verdict=verdict,
        comparison=comparison,
    )
