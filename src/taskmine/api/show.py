"""The Python API for reading agents' recorded attempts (episodes), and the step-by-step trace of each."""

from collections.abc import Sequence
from typing import Any

from taskmine.api.tasksets import Location, open_taskset
from taskmine.tasks.records.episodes import Episode, read_episodes


def episodes(taskset: Location | None = None, *, runs: Sequence[str] = ()) -> list[Episode]:
    """Return the episodes (agents' recorded attempts) in the named `runs`, or in all runs if none is named.

    Raises InputError for an unknown run.
    """
    return read_episodes(open_taskset(taskset).require_existing(), runs)


def trace(episode_id: str, taskset: Location | None = None) -> dict[str, Any]:
    """Return the messages, tool calls, patch and grade of one attempt, in the Agent Trajectory Interchange Format.

    `episode_id` is the attempt's id, any part of that id which is unique, or the path of a trace file. Raises
    InputError unless exactly one trace matches.
    """
    from taskmine.runs.replay import read_trace

    return read_trace(open_taskset(taskset), episode_id)
