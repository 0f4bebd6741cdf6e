"""`exposures.jsonl`: a log of each time that a task was sent to a model, exported, or marked for tuning or training."""

from collections.abc import Iterable
from typing import Literal

from taskmine.core.documents import Record
from taskmine.core.taskset import TaskSet
from taskmine.tasks.records import journal

ExposureKind = Literal["model", "export", "role"]


class Exposure(Record):
    """A record that a task was sent to a model, exported, or marked for tuning or training.

    After such an event, it is no longer certain that no model has seen the task.
    """

    task: str
    kind: ExposureKind
    to: str  # The model, the export's format, or the role.
    time: str


def read(taskset: TaskSet) -> list[Exposure]:
    """Return every entry of the task set's exposures.jsonl, oldest first."""
    return journal.read(Exposure, taskset.exposures)


def log(taskset: TaskSet, kind: ExposureKind, targets: Iterable[tuple[str, str]]) -> None:
    """Record in exposures.jsonl that tasks are being sent to a model, exported, or marked for tuning or training.

    `targets` holds pairs of a task's id and a destination. Depending on `kind`, the destination is a model's name, an
    export format, or a role such as "train". Call this before the event, so that a killed command never leaves an event
    unrecorded.
    """
    now = journal.timestamp()
    journal.append(taskset.exposures, [Exposure(task=task, kind=kind, to=to, time=now) for task, to in targets])
