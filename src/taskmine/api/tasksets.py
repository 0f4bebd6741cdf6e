"""The Python API for mining, packaging and grading. The commands are thin wrappers around it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from taskmine.core.taskset import TaskSet
from taskmine.tasks.records.task import StoredTask, Task

if TYPE_CHECKING:
    pass

Location = str | os.PathLike[str]


def open_taskset(taskset: Location | None) -> TaskSet:
    return TaskSet(Path(taskset or os.environ.get("TASKMINE_TASKSET") or "taskset").expanduser())


def load_task(task_id: str, taskset: Location | None = None) -> Task:
    return StoredTask.load(open_taskset(taskset), task_id).task
