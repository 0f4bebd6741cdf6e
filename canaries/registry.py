"""`canaries/ID.yaml`: every canary that was minted, and where it was put."""

import secrets
from datetime import datetime, timezone

from pydantic import Field

from tasks.soundness.secrets import CANARY
from workspace import documents
from workspace.documents import Record
from workspace.taskset import TaskSet

TASK_SET = "the task set"
_NOTICE = "This text must never appear in training data."


class Canary(Record):
    """A public cue, and a secret that can only be known by having read the whole."""

    text: str = Field(pattern=rf"^{CANARY}[0-9a-f]{{16}}-[0-9a-f]{{32}}$")
    place: str = ""  # empty until it is put somewhere
    minted: str

    @property
    def id(self) -> str:
        return self.text.split("-")[-2]

    @property
    def secret(self) -> str:
        return self.text.split("-")[-1]

    @property
    def line(self) -> str:
        """As it is planted."""
        return f"{_NOTICE} {self.text}"

    @property
    def cue(self) -> str:
        return self.line.removesuffix(self.secret)


def mint(place: str = "") -> Canary:
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    return Canary(text=f"{CANARY}{secrets.token_hex(8)}-{secrets.token_hex(16)}", place=place, minted=now)


def record(taskset: TaskSet, canary: Canary) -> Canary:
    documents.save(canary, taskset.canaries / f"{canary.id}.yaml")
    return canary


def recorded(taskset: TaskSet) -> list[Canary]:
    found = (documents.load(Canary, path) for path in taskset.canaries.glob("[!.]*.yaml"))
    return sorted(found, key=lambda canary: (canary.minted, canary.id))


def canary_of(taskset: TaskSet, place: str) -> Canary:
    """A place keeps its canary, so that the same input gives the same bytes. The caller holds the task set's lock."""
    known = next((canary for canary in recorded(taskset) if canary.place == place), None)
    return known or record(taskset, mint(place))
