"""The logic of `taskmine gate`, which reruns an agent on some of a stored run's tasks to see if it has got worse."""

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
    """The result of `taskmine gate`: whether the pass rate has dropped.

    `run` names the new run, and `against` names the stored run.
    """

    run: str
    against: str
    dropped: bool
    smallest_drop: float | None  # The smallest drop that these tasks could show. None if they are too few.
    verdict: str
    comparison: Comparison


def choose_baseline(episodes: Sequence[Episode], name: str | None) -> SetupEpisodes:
    """Return one agent's attempts from a stored run, for `taskmine gate` to compare new attempts with.

    `episodes` holds the whole stored run. Attempts at twins (renamed copies of tasks) are ignored.

    `name` selects the agent, either by its label in the report, such as "base (40 turns)", or by its harness's name. If
    `name` is None, every agent matches. Raise InputError unless exactly one agent matches.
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
    """Pick up to `size` tasks for `taskmine gate` to rerun. Return their stored attempts, by task id.

    `baseline` holds the stored attempts, and `tasks` holds the tasks as they are now. A task can be picked only if it
    has not changed, and has a graded attempt with a recorded budget.

    The choice depends on a hash of the task id, not on the results. Tasks that passed by luck tend to do worse next
    time, so favouring passed tasks would show a false drop in pass rate.

    Raise InputError if fewer than six tasks are picked, because so few cannot show a drop.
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
    """Decide whether the new attempts in `episodes` have a significantly lower pass rate than the stored attempts.

    `before` maps each task id to its stored attempts. `run` names the new run, and `against` names the stored run.

    Missing or ungraded attempts could hide a drop in pass rate. So if there are any, raise MachineryError, unless the
    graded attempts already show a drop.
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
    """Return the error that `taskmine gate` raises when some attempts were not graded.

    The message says how to resume `run`. It also gives the reason why the first such attempt was not graded.
    """
    causes = [episode.detail for episode in episodes if episode.passed is None]
    cause = causes[0] if causes else "A cap was reached."
    return MachineryError(f"The gate cannot pass with episodes unjudged; repeat it with `--run {run}`. {cause}")
