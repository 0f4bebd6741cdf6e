"""`exposures.jsonl`: a log of each time that a task was sent to a model, exported, or given the role dev or train."""

from collections.abc import Iterable
from typing import Literal

from taskmine.core.documents import Record
from taskmine.core.taskset import TaskSet
from taskmine.tasks.records import journal

ExposureKind = Literal["model", "export", "role"]


class Exposure(Record):
    """One event after which a task may no longer be unseen."""

    task: str
    kind: ExposureKind
    to: str  # The model, the export's format, or the role.
    time: str


def read(taskset: TaskSet) -> list[Exposure]:
    """Return all of a task set's exposures, oldest first."""
    return journal.read(Exposure, taskset.exposures)


def log(taskset: TaskSet, kind: ExposureKind, targets: Iterable[tuple[str, str]]) -> None:
    """Record an exposure for each pair of a task's id and where that task goes.

    Call this before the task is exposed, so that a killed command never leaves an exposure unrecorded.
    """
    now = journal.timestamp()
    journal.append(taskset.exposures, [Exposure(task=task, kind=kind, to=to, time=now) for task, to in targets])
