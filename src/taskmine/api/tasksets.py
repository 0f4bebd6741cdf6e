"""Finding the task set that an API call is about, and reading a task from it."""

import os
from pathlib import Path

from taskmine.core.taskset import TaskSet
from taskmine.tasks.records.task import StoredTask, Task

Location = str | os.PathLike[str]


def open_taskset(taskset: Location | None) -> TaskSet:
    """Return the task set in the given folder, or else in $TASKMINE_TASKSET, or else in ./taskset.

    The folder need not exist yet.
    """
    folder = taskset or os.environ.get("TASKMINE_TASKSET") or "taskset"
    return TaskSet(Path(folder).expanduser())


def load_task(task_id: str, taskset: Location | None = None) -> Task:
    """Return the contents of a task's `task.yaml`. Raises InputError if the task set has no such task."""
    return StoredTask.load(open_taskset(taskset), task_id).task
