"""Turning the attempts of a run into SWE-bench predictions, the records of patches that SWE-bench's harness grades."""

import logging
from collections.abc import Callable, Sequence

from taskmine.core.errors import InputError
from taskmine.core.patches import DidNotApply
from taskmine.core.taskset import TaskSet
from taskmine.formats.swebench import SwebenchRow
from taskmine.formats.text_patches import patch_as_text
from taskmine.tasks.records.episodes import Episode, RunFolder, read_episodes, run_names
from taskmine.tasks.records.task import StoredTask

log = logging.getLogger("taskmine")


def choose_episodes(
    taskset: TaskSet, run: str | None, harness: str | None, model: str | None, repeat: int | None
) -> list[Episode]:
    """Return the episodes (recorded attempts) that match `run`, `harness`, `model` and `repeat`, sorted by task.

    Each of those four may be None if only one value is possible. Episodes that ended in an error are left out. Raises
    InputError if no episode is left, or if a task has more than one, since the swebench harness would keep only the
    last.
    """
    episodes = _episodes_of_run(taskset, run)
    episodes = _keep_one_value(episodes, "harness", harness, lambda episode: episode.setup.harness)
    episodes = _keep_one_value(episodes, "model", model, lambda episode: episode.setup.model)
    episodes = _keep_one_value(episodes, "repeat", repeat, lambda episode: episode.repeat)
    attempts = [episode for episode in episodes if episode.passed is not None]
    if len({episode.task for episode in attempts}) < len(attempts):
        raise InputError("The run has one harness and model under two settings; give each a run of its own.")
    if not attempts:
        raise InputError("Each of those episodes ended in an error, so there is no prediction; run them again.")
    if len(attempts) < len(episodes):
        log.info("Left out: %d that ended in an error, which is no attempt.", len(episodes) - len(attempts))
    return sorted(attempts, key=lambda episode: episode.task)


def prediction_rows(taskset: TaskSet, episodes: Sequence[Episode]) -> list[SwebenchRow]:
    """Return a SWE-bench prediction (the task's id, the agent's name and its patch) for each recorded attempt.

    Raises InputError if an attempt's patch is missing or damaged.
    """
    return [
        {
            "instance_id": episode.task,
            "model_name_or_path": "__".join(filter(None, (episode.setup.harness, episode.setup.model))),
            "model_patch": _patch_of(taskset, episode),
        }
        for episode in episodes
    ]


def _episodes_of_run(taskset: TaskSet, run: str | None) -> list[Episode]:
    """Return the episodes (recorded attempts) of `run`. None means the task set's only run.

    Raises InputError if the run has no episodes, or if `run` is None and there is not exactly one run.
    """
    if run is None:
        runs = run_names(taskset)
        if len(runs) != 1:
            cure = f"pass --run with one of {', '.join(runs)}" if runs else "run or import some episodes first"
            raise InputError(f"{taskset.root} has {len(runs)} runs; {cure}.")
    episodes = read_episodes(taskset, [run] if run else ())
    if not episodes:
        raise InputError("The run has no finished episode; finish it first.")
    return episodes


def _keep_one_value(
    episodes: list[Episode], option: str, wanted: object, value_of: Callable[[Episode], object]
) -> list[Episode]:
    """Return the episodes for which `value_of(episode)` equals `wanted`. Raises InputError if there are none.

    If `wanted` is None, return every episode, or raise InputError if their values differ. Error messages tell the user
    to pass the command-line option named by `option`.
    """
    known = sorted({str(value_of(episode)) for episode in episodes})
    cure = f"pass --{option} with one of {', '.join(known)}"
    if wanted is None:
        if len(known) > 1:
            raise InputError(f"The run has more than one {option}; {cure}.")
        return episodes
    if str(wanted) not in known:
        raise InputError(f"The run has no {option} {wanted}; {cure}.")
    return [episode for episode in episodes if value_of(episode) == wanted]


def _patch_of(taskset: TaskSet, episode: Episode) -> str:
    path = RunFolder.named(taskset, episode.run).patch(episode.id)
    if not path.exists():
        raise InputError(f"{path} is missing, so that attempt is not known; restore it, or choose another run.")
    try:
        return patch_as_text(path.read_bytes(), lambda: StoredTask.load(taskset, episode.task).start)
    except DidNotApply as error:
        raise InputError(f"{path} does not apply to its task ({error}); restore both.") from None
