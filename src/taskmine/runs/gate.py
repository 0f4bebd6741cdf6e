"""The regression gate, which runs a set-up on a fixed few tasks and compares it with a stored run."""

from collections.abc import Mapping, Sequence

from taskmine.core.cache import digest
from taskmine.core.documents import Record
from taskmine.core.errors import InputError, MachineryError
from taskmine.runs import statistics
from taskmine.runs.comparing import Comparison, compare
from taskmine.runs.formatting import format_difference, format_points
from taskmine.runs.grouping import SetupEpisodes, TaskEpisodes, TaskPair, group_by_setup
from taskmine.tasks.records.episodes import Episode
from taskmine.tasks.records.task import StoredTask


class Gate(Record):
    """The outcome of the regression gate: whether the pass rate of a new run dropped below that of a stored run."""

    run: str
    against: str
    dropped: bool
    smallest_drop: float | None  # The smallest drop that these tasks could show. None if they are too few.
    verdict: str
    comparison: Comparison


def choose_baseline(episodes: Sequence[Episode], name: str | None) -> SetupEpisodes:
    """Return the set-up of a stored run that the gate compares with, less its episodes on twins.

    `name` is the set-up's name in a report, or else the name of its harness. It may be None if the run has only one
    set-up. Raises InputError unless exactly one set-up matches.
    """
    setups = group_by_setup(episode for episode in episodes if not episode.twin_of)
    matches = [group for group in setups if group.name == name]
    if not matches:
        matches = [group for group in setups if name is None or group.setup.harness == name]
    if len(matches) != 1:
        names = ", ".join(group.name for group in setups)
        raise InputError(f"Say which stored set-up to hold to, with --baseline: {names}.")
    return matches[0]


def choose_gate_tasks(baseline: SetupEpisodes, tasks: Mapping[str, StoredTask], size: int) -> dict[str, TaskEpisodes]:
    """Pick up to `size` tasks that are unchanged since the stored run, and return the baseline's episodes on each.

    They are picked by id alone: taking the tasks that the baseline did well on would make luck look like a drop.
    Raises InputError if they are too few to show any drop.
    """
    usable = []
    for task_id, stored in baseline.by_task.items():
        is_unchanged = task_id in tasks and stored.version == tasks[task_id].version
        if is_unchanged and stored.verdict_count and stored.budget:
            usable.append(task_id)
    count = min(len(usable), size)
    if count < statistics.FEWEST_TASKS:
        raise InputError(
            f"A gate needs {statistics.FEWEST_TASKS} tasks to see any drop, and has {count} that are "
            "as they were in the stored run; store a run of more."
        )
    return {task_id: baseline.by_task[task_id] for task_id in sorted(usable, key=digest)[:count]}


def judge_gate(run: str, against: str, before: Mapping[str, TaskEpisodes], episodes: Sequence[Episode]) -> Gate:
    """Decide whether the new `episodes` show a lower pass rate than the stored ones in `before`.

    `run` and `against` are the names of the new and the stored run. A drop counts even if some episodes have no
    verdict, but a pass does not: then MachineryError is raised.
    """
    pairs = {}
    for task_id, stored in before.items():
        new_episodes = [episode for episode in episodes if episode.task == task_id]
        if new_episodes:
            pairs[task_id] = TaskPair(TaskEpisodes(new_episodes), stored)
    comparison = compare("now", against, pairs)
    if comparison is None:
        raise _unjudged_error(run, episodes)

    dropped = comparison.high < 0
    is_complete = comparison.tasks == len(before) and not comparison.errors
    if not dropped and not is_complete:
        raise _unjudged_error(run, episodes)

    outcome = "The pass rate dropped" if dropped else "No drop measured"
    difference = format_difference(comparison.delta, comparison.low, comparison.high)
    smallest_drop = format_points(comparison.detectable or 1)
    reach = f"On {comparison.tasks} tasks it can see a drop of {smallest_drop} points or more."
    return Gate(
        run=run,
        against=against,
        dropped=dropped,
        smallest_drop=comparison.detectable,
        verdict=f"{outcome} ({difference}). {reach}",
        comparison=comparison,
    )


def _unjudged_error(run: str, episodes: Sequence[Episode]) -> MachineryError:
    """Return the error for a gate that lacks verdicts, which gives the first cause and says how to carry on."""
    causes = [episode.detail for episode in episodes if episode.passed is None]
    cause = causes[0] if causes else "A cap was reached."
    return MachineryError(f"The gate cannot pass with episodes unjudged; repeat it with `--run {run}`. {cause}")
