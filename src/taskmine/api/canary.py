"""The Python API for canaries and the contamination audit."""

from pathlib import Path
from typing import TYPE_CHECKING

from taskmine.api.tasksets import Location, open_taskset
from taskmine.canaries import registry
from taskmine.canaries.registry import Canary
from taskmine.core.errors import InputError

if TYPE_CHECKING:
    pass


def new_canary(taskset: Location | None = None, *, place: str = "") -> Canary:
    with (home := open_taskset(taskset)).locked():
        registry.mark_task_set(home)
        return registry.record(home, registry.mint(place))


def plant_canary(repo: Location, taskset: Location | None = None) -> Canary:
    """Write a canary into CANARY.md at the top of a working tree, for you to commit."""
    if not (folder := Path(repo).expanduser().resolve()).joinpath(".git").exists():
        raise InputError(f"{repo} is not the top of a git working tree; give the folder that holds `.git`.")
    with (home := open_taskset(taskset)).locked():
        registry.mark_task_set(home)
        return registry.plant(home, folder)
