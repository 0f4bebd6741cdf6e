"""The Python API behind `taskmine grade`."""

import os
from pathlib import Path

from taskmine.api.machines import open_sandbox
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError, MachineryError
from taskmine.tasks.attempts import read_work_tree
from taskmine.tasks.grader import Grade, Grader
from taskmine.tasks.records.task import StoredTask, task_digest, taskset_digest


def grade(
    task_id: str,
    taskset: Location | None = None,
    *,
    patch: bytes | None = None,
    folder: Location | None = None,
    sandbox: str | None = None,
) -> Grade:
    """Grade one attempt at a task, given either as a `patch` against the start or as a `folder` of the edited code.

    If taskmine itself fails, for instance because no sandbox starts, the result's `passed` is None. Raises InputError
    for an unknown task or bad arguments.
    """
    if (patch is None) == (folder is None):
        raise InputError("Give the attempt as either --patch or --dir.")
    if folder is not None and not os.path.isdir(folder):
        raise InputError(f"{folder} is not a folder; give the folder that holds the edited start.")
    tasks = open_taskset(taskset)
    stored = StoredTask.load(tasks, task_id)
    settings = tasks.settings().for_repository(stored.task.source)
    try:
        grader = Grader(open_sandbox(tasks, sandbox), stored, settings)
        if folder is None:
            result = grader.grade_patch(patch or b"")
        else:
            result = grader.grade(read_work_tree(Path(folder), stored))
    except MachineryError as error:
        result = Grade(task=task_id, passed=None, verdict="error", detail=str(error))
    digests = {"task_digest": task_digest(stored.folder), "taskset_digest": taskset_digest(tasks)}
    return result.model_copy(update=digests)
