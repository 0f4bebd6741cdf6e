"""The Python API of `taskmine canary`, which makes strings that reveal a model trained on private text."""

from pathlib import Path

from taskmine.api.tasksets import Location, open_taskset
from taskmine.canaries.registry import Canary, mint_canary, plant_in_repository, plant_in_task_set, save_canary
from taskmine.core.errors import InputError


def new_canary(taskset: Location | None = None, *, place: str = "") -> Canary:
    """Mint a canary for you to plant, and record it so that audits look for it. `place` says where you will put it."""
    task_set = open_taskset(taskset)
    with task_set.locked():
        plant_in_task_set(task_set)
        canary = mint_canary(place)
        save_canary(task_set, canary)
    return canary


def plant_canary(repo: Location, taskset: Location | None = None) -> Canary:
    """Write a canary into CANARY.md at the top of a working tree, for you to commit, and return it.

    Raises InputError if `repo` is not the top of a git working tree.
    """
    folder = Path(repo).expanduser().resolve()
    if not (folder / ".git").exists():
        raise InputError(f"{repo} is not the top of a git working tree; give the folder that holds `.git`.")
    task_set = open_taskset(taskset)
    with task_set.locked():
        plant_in_task_set(task_set)
        return plant_in_repository(task_set, folder)
