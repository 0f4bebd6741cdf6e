"""The Python API for mining, packaging and grading. The commands are thin wrappers around it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from taskmine.api.machines import open_sandbox
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError, MachineryError
from taskmine.tasks.attempts import read_work_tree
from taskmine.tasks.records.task import StoredTask, task_digest, taskset_digest

if TYPE_CHECKING:
    from taskmine.tasks.grader import Grade


def grade(
    task_id: str,
    taskset: Location | None = None,
    *,
    patch: bytes | None = None,
    folder: Location | None = None,
    sandbox: str | None = None,
) -> "Grade":
    """Grade a patch against the task's start, or a folder that holds the whole edited tree."""
    from taskmine.tasks.grader import Grade, Grader

    if (patch is None) == (folder is None):
        raise InputError("Give the attempt as either --patch or --dir.")
    if folder is not None and not os.path.isdir(folder):
        raise InputError(f"{folder} is not a folder; give the folder that holds the edited start.")
    home = open_taskset(taskset)
    stored = StoredTask.load(home, task_id)
    settings = home.settings().for_repository(stored.task.source)
    try:
        grader = Grader(open_sandbox(home, sandbox), stored, settings)
        result = grader.grade_patch(patch or b"") if folder is None else grader.grade(read_work_tree(Path(folder)))
    except MachineryError as error:
        result = Grade(task=task_id, passed=None, verdict="error", detail=str(error))
    return result.model_copy(update={"task_digest": task_digest(stored.folder), "taskset_digest": taskset_digest(home)})
