"""`checks/ID.yaml`: the result of the last `taskmine check` of one task."""

from taskmine.core import documents
from taskmine.core.documents import Record
from taskmine.core.taskset import TaskSet
from taskmine.tasks.records.task import RunConditions


class TaskCheck(Record):
    """The result of running `taskmine check` on one task, to confirm that the task is sound.

    The result goes out of date when the task changes. `task_digest` identifies the version that was checked.
    """

    task: str
    task_digest: str
    taskset_digest: str
    time: str
    sound: bool | None  # None means that taskmine or the machine failed, so the answer is not known.
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # Faults of the prompt that do not make the task unsound.
    hunks_tried: int = 0
    unneeded_hunks: tuple[str, ...] = ()  # The tests still pass when any one of these hunks is left out of the fix.
    flaky: tuple[str, ...] = ()  # The pass_to_pass tests that the solution passed in only some of the runs.
    conditions: RunConditions | None = None


def load_current_check(taskset: TaskSet, task_id: str, task_digest: str) -> TaskCheck | None:
    """Return the saved result of `taskmine check` for a task, or None if there is none or it is out of date.

    `task_digest` is the task's present digest. A result that was saved with another digest is out of date.
    """
    path = taskset.check_result(task_id)
    if not path.exists():
        return None
    check = documents.load(TaskCheck, path)
    return check if check.task_digest == task_digest else None
