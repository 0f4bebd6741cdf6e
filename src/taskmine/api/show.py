"""The Python API for running agents and reading their results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from taskmine.api.tasksets import Location, open_taskset
from taskmine.tasks.records.episodes import Episode, read_episodes

if TYPE_CHECKING:
    pass


def episodes(taskset: Location | None = None, *, runs: Sequence[str] = ()) -> list[Episode]:
    return read_episodes(open_taskset(taskset).existing(), runs)


def trace(episode_id: str, taskset: Location | None = None) -> dict[str, Any]:
    from taskmine.runs.replay import read_trace

    return read_trace(open_taskset(taskset), episode_id)
