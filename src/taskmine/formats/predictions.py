"""The attempts of a run, as SWE-bench's predictions."""

import logging
from collections.abc import Sequence

from taskmine.core.errors import InputError
from taskmine.core.patches import DidNotApply
from taskmine.core.taskset import TaskSet
from taskmine.formats.swebench import Row, as_text
from taskmine.tasks.records.episodes import Episode, RunFolder, read_episodes, run_names
from taskmine.tasks.records.task import StoredTask

log = logging.getLogger("taskmine")


def _narrowed(episodes: Sequence[Episode], what: str, wanted: object, values: Sequence[object]) -> list[Episode]:
    """The harness keeps only the last prediction for an instance, so a file must have one of each choice."""
    known = sorted(set(map(str, values)))
    if wanted is None and len(known) == 1:
        return list(episodes)
    if wanted is None or str(wanted) not in known:
        problem = f"has more than one {what}" if wanted is None else f"has no {what} {wanted}"
        raise InputError(f"The run {problem}; pass --{what} with one of {', '.join(known)}.")
    return [episode for episode, value in zip(episodes, values, strict=True) if value == wanted]


def choose(
    taskset: TaskSet, run: str | None, harness: str | None, model: str | None, repeat: int | None
) -> list[Episode]:
    """At most one attempt at each task."""
    if run is None and len(runs := run_names(taskset)) != 1:
        cure = f"pass --run with one of {', '.join(runs)}" if runs else "run or import some episodes first"
        raise InputError(f"{taskset.root} has {len(runs)} runs; {cure}.")
    if not (episodes := read_episodes(taskset, [run] if run else ())):
        raise InputError("The run has no finished episode; finish it first.")
    episodes = _narrowed(episodes, "harness", harness, [episode.setup.harness for episode in episodes])
    episodes = _narrowed(episodes, "model", model, [episode.setup.model for episode in episodes])
    episodes = _narrowed(episodes, "repeat", repeat, [episode.repeat for episode in episodes])
    attempts = [episode for episode in episodes if episode.passed is not None]
    if len({episode.task for episode in attempts}) < len(attempts):
        raise InputError("The run has one harness and model under two settings; give each a run of its own.")
    if not attempts:
        raise InputError("Each of those episodes ended in an error, so there is no prediction; run them again.")
    if len(attempts) < len(episodes):
        log.info("Left out: %d that ended in an error, which is no attempt.", len(episodes) - len(attempts))
    return sorted(attempts, key=lambda episode: episode.task)


def _patch(taskset: TaskSet, episode: Episode) -> str:
    path = RunFolder.named(taskset, episode.run).patch(episode.id)
    if not path.exists():
        raise InputError(f"{path} is missing, so that attempt is not known; restore it, or choose another run.")
    try:
        return as_text(path.read_bytes(), lambda: StoredTask.load(taskset, episode.task).start)
    except DidNotApply as error:
        raise InputError(f"{path} does not apply to its task ({error}); restore both.") from None


def rows(taskset: TaskSet, episodes: Sequence[Episode]) -> list[Row]:
    return [
        {
            "instance_id": episode.task,
            "model_name_or_path": "__".join(filter(None, (episode.setup.harness, episode.setup.model))),
            "model_patch": _patch(taskset, episode),
        }
        for episode in episodes
    ]
