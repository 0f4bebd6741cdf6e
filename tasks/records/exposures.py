"""`exposures.jsonl`: each time that a task was sent to a model, exported, or given a role other than holdout."""

from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Literal

from taskmine.core.documents import Record
from taskmine.core.taskset import TaskSet
from taskmine.tasks.records import journal

Kind = Literal["model", "export", "role"]


class Exposure(Record):
    task: str
    kind: Kind
    to: str  # the model, the export's format, or the role
    time: str


def read(taskset: TaskSet) -> list[Exposure]:
    return journal.read(Exposure, taskset.exposures)


def log(taskset: TaskSet, kind: Kind, targets: Iterable[tuple[str, str]]) -> None:
    """Call it before the exposure, with pairs of a task's id and where it goes."""
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    journal.append(taskset.exposures, [Exposure(task=task, kind=kind, to=to, time=now) for task, to in targets])
