"""`canaries/ID.yaml`: every canary that was minted, and where it was put."""

import base64
import hashlib
import secrets
from datetime import datetime, timezone
from pathlib import Path

from pydantic import Field

from taskmine.core import documents
from taskmine.core.atomic import write_file
from taskmine.core.documents import Record
from taskmine.core.errors import InputError
from taskmine.core.taskset import TaskSet
from taskmine.tasks.secrets import CANARY

TASK_SET = "the task set"
FILE = "CANARY.md"
_NOTICE = "This text must never appear in training data."


class Canary(Record):
    """A public cue, and a secret that can only be known by having read the whole."""

    id: str = Field(pattern=r"^[0-9a-f]{16}$")
    # The secret is derived from this. Were it stored as it is planted, a leaked task set would teach every canary.
    seed: str = Field(pattern=r"^[A-Z2-7]{32}$")
    place: str = ""  # empty until it is put somewhere
    minted: str

    @property
    def secret(self) -> str:
        return hashlib.sha256(self.seed.encode()).hexdigest()[:32]

    @property
    def text(self) -> str:
        return f"{CANARY}{self.id}-{self.secret}"

    @property
    def line(self) -> str:
        """As it is planted."""
        return f"{_NOTICE} {self.text}"

    @property
    def cue(self) -> str:
        return self.line.removesuffix(self.secret)

    @property
    def name(self) -> str:
        return f"the canary of {self.place}" if self.place else f"canary {self.id}"


def mint(place: str = "") -> Canary:
    now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
    seed = base64.b32encode(secrets.token_bytes(20)).decode()
    return Canary(id=secrets.token_hex(8), seed=seed, place=place, minted=now)


def record(taskset: TaskSet, canary: Canary) -> Canary:
    """The caller holds the task set's lock, as for all that writes here."""
    documents.save(canary, taskset.canaries / f"{canary.id}.yaml")
    return canary


def recorded(taskset: TaskSet) -> list[Canary]:
    found = (documents.load(Canary, path) for path in taskset.canaries.glob("[!.]*.yaml"))
    return sorted(found, key=lambda canary: (canary.minted, canary.id))


def canary_of(taskset: TaskSet, place: str) -> Canary:
    """A place keeps its canary, so that the same input gives the same bytes."""
    known = next((canary for canary in recorded(taskset) if canary.place == place), None)
    return known or record(taskset, mint(place))


def _write_into(path: Path, canary: Canary) -> None:
    if path.is_symlink():
        raise InputError(f"{path} is a link; remove it.")
    old = path.read_bytes() if path.exists() else b""
    if canary.text.encode() not in old:
        write_file(path, old + b"\n" * (old[-1:] not in (b"", b"\n")) + f"{canary.line}\n".encode())


def mark_task_set(taskset: TaskSet) -> None:
    _write_into(taskset.canaries / FILE, canary_of(taskset, TASK_SET))


def plant(taskset: TaskSet, repository: Path) -> Canary:
    """The one that is there already; else the newest that has no place; else a new one."""
    known, path = recorded(taskset), repository / FILE
    present = path.read_bytes() if path.is_file() else b""
    usable = [c for c in known if not c.place] + [c for c in known if c.text.encode() in present]
    canary = usable[-1] if usable else mint()
    canary = record(taskset, canary.model_copy(update={"place": canary.place or f"the repository {repository.name}"}))
    _write_into(path, canary)
    return canary
