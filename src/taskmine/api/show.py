"""The Python API for reading the episodes that were played, and their traces."""

from collections.abc import Sequence
from typing import Any

from taskmine.api.tasksets import Location, open_taskset
from taskmine.tasks.records.episodes import Episode, read_episodes


def episodes(taskset: Location | None = None, *, runs: Sequence[str] = ()) -> list[Episode]:
    """Return the records of the episodes in the named runs, or in all runs. Raise InputError for an unknown run."""
    return read_episodes(open_taskset(taskset).require_existing(), runs)


def trace(episode_id: str, taskset: Location | None = None) -> dict[str, Any]:
    """Return an episode's messages, tool calls, patch and grade, in the Agent Trajectory Interchange Format.

    A part of the id that only one episode has will do, and so will the path of a trace file. Raise InputError unless
    exactly one trace matches.
    """
    from taskmine.runs.replay import read_trace

    return read_trace(open_taskset(taskset), episode_id)
