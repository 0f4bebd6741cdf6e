"""Creating canaries and writing them into files. A canary is a random string that reveals training on private text.

Each canary is recorded in the task set's `canaries/ID.yaml`, along with where it was put. Hold the task set's lock when
calling any function here that writes.
"""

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
from taskmine.tasks.secrets import CANARY_PREFIX

CANARY_FILE = "CANARY.md"
SECRET_DIGITS = 32
_TASK_SET_PLACE = "the task set"
_NOTICE = "This text must never appear in training data."


class Canary(Record):
    """A string that is planted in private text, to reveal a model that was trained on that text.

    The string has a public id and then a random secret. A model can know the secret only from reading the text.
    """

    id: str = Field(pattern=r"^[0-9a-f]{16}$")
    # The secret is derived from this base32 seed. If the secret itself were stored, a leaked task set would teach a
    # model every canary, wherever it was planted.
    seed: str = Field(pattern=r"^[A-Z2-7]{32}$")
    place: str = ""  # This is empty until the canary is put somewhere.
    minted: str

    @property
    def secret(self) -> str:
        """Return the hexadecimal digits that end the canary, and that are never sent to a model."""
        return hashlib.sha256(self.seed.encode()).hexdigest()[:SECRET_DIGITS]

    @property
    def text(self) -> str:
        """Return the whole canary string: the fixed prefix, the id and the secret."""
        return f"{CANARY_PREFIX}{self.id}-{self.secret}"

    @property
    def line(self) -> str:
        """Return the line to write into private text: a warning not to train on the text, then the canary string."""
        return f"{_NOTICE} {self.text}"

    @property
    def cue(self) -> str:
        """Return the canary's line without the secret at its end. An audit asks a model to complete this text."""
        return self.line.removesuffix(self.secret)

    @property
    def name(self) -> str:
        """Return this canary's name for use in messages, such as "the canary of the task set".

        A canary that has not been put anywhere yet is called "canary ID".
        """
        return f"the canary of {self.place}" if self.place else f"canary {self.id}"


def mint_canary(place: str = "") -> Canary:
    """Return a new random canary, without saving it. `place` describes where it will be put, such as "the task set"."""
    now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
    seed = base64.b32encode(secrets.token_bytes(20)).decode()
    return Canary(id=secrets.token_hex(8), seed=seed, place=place, minted=now)


def save_canary(taskset: TaskSet, canary: Canary) -> None:
    """Record a canary in the task set, so that audits look for it."""
    documents.save(canary, taskset.canaries / f"{canary.id}.yaml")


def load_canaries(taskset: TaskSet) -> list[Canary]:
    """Return every canary that the task set has recorded, oldest first."""
    canaries = [documents.load(Canary, path) for path in taskset.canaries.glob("[!.]*.yaml")]
    return sorted(canaries, key=lambda canary: (canary.minted, canary.id))


def canary_for_place(taskset: TaskSet, place: str) -> Canary:
    """Return the canary for `place`, creating and saving one on first use.

    `place` describes where the canary will be written, such as "the task set". The same place always gets the same
    canary, so that exporting the tasks twice gives identical files.
    """
    for canary in load_canaries(taskset):
        if canary.place == place:
            return canary
    canary = mint_canary(place)
    save_canary(taskset, canary)
    return canary


def plant_in_task_set(taskset: TaskSet) -> None:
    """Add the task set's own canary to `canaries/CANARY.md`, unless the canary is already there.

    The canary is created and recorded on first use.
    """
    _append_canary(taskset.canaries / CANARY_FILE, canary_for_place(taskset, _TASK_SET_PLACE))


def plant_in_repository(taskset: TaskSet, repository: Path) -> Canary:
    """Add a canary to CANARY.md at the top of `repository`, record it in the task set, and return the canary.

    If the file already holds a recorded canary, that one is returned and the file is not changed. Raises InputError if
    CANARY.md is a symbolic link.
    """
    path = repository / CANARY_FILE
    canary = _canary_to_plant(taskset, path)
    if not canary.place:
        canary = canary.model_copy(update={"place": f"the repository {repository.name}"})
    save_canary(taskset, canary)
    _append_canary(path, canary)
    return canary


def _canary_to_plant(taskset: TaskSet, path: Path) -> Canary:
    """Choose the canary (a random string that reveals training on private text) to write into the file at `path`.

    If the file already holds one of the task set's canaries, that canary is chosen. Otherwise the task set's newest
    unused canary is chosen. If there is none, a new canary is created but not saved.
    """
    newest_first = load_canaries(taskset)[::-1]
    content = path.read_bytes() if path.is_file() else b""
    for canary in newest_first:
        if canary.text.encode() in content:
            return canary
    for canary in newest_first:
        if not canary.place:
            return canary
    return mint_canary()


def _append_canary(path: Path, canary: Canary) -> None:
    """Append a canary's line to the file at `path`, unless the canary is already there.

    The file is created if it is missing. Raises InputError if `path` is a symbolic link.
    """
    if path.is_symlink():
        raise InputError(f"{path} is a link; remove it.")
    content = path.read_bytes() if path.exists() else b""
    if canary.text.encode() in content:
        return
    if content and not content.endswith(b"\n"):
        content += b"\n"
    write_file(path, content + f"{canary.line}\n".encode())
