"""The Python API of `taskmine canary`, which makes strings that reveal a model trained on private text."""

from pathlib import Path

from taskmine.api.tasksets import Location, open_taskset
from taskmine.canaries.registry import Canary, mint_canary, plant_in_repository, plant_in_task_set, save_canary
from taskmine.core.errors import InputError


def new_canary(taskset: Location | None = None, *, place: str = "") -> Canary:
    """Create and return a canary, a random string for you to put in private text.

    If a model can reproduce the canary, the model was trained on that text. The canary is saved in the task set for
    audits to look for. `place` is a note of where you will put the canary.

    This also writes a separate canary to the task set's `canaries/CANARY.md`, unless one is there already.
    """
    task_set = open_taskset(taskset)
    with task_set.locked():
        plant_in_task_set(task_set)
        canary = mint_canary(place)
        save_canary(task_set, canary)
    return canary


def plant_canary(repo: Location, taskset: Location | None = None) -> Canary:
    """Write a canary into CANARY.md in the git working tree `repo`, for you to commit. Return the canary.

    A canary is a random string that reveals a model trained on the surrounding text. The canary is saved in the task
    set for audits to look for. If CANARY.md already holds a saved canary, that canary is returned. The task set also
    gets a canary of its own, unless it has one already.

    Raises InputError if `repo` is not the top of a git working tree.
    """
    folder = Path(repo).expanduser().resolve()
    if not (folder / ".git").exists():
        raise InputError(f"{repo} is not the top of a git working tree; give the folder that holds `.git`.")
    task_set = open_taskset(taskset)
    with task_set.locked():
        plant_in_task_set(task_set)
        return plant_in_repository(task_set, folder)
