"""`taskmine-manifest.json`: which task each folder of an export is. It stays on the host."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from taskmine.core import documents
from taskmine.core.documents import FrozenModel, Record
from taskmine.core.errors import InputError

MANIFEST_FILE = "taskmine-manifest.json"
Kind = Literal["harbor", "swebench"]


class Exported(FrozenModel):
    """A task as it was when it was exported. Its verifier repeats this in every grade."""

    task: str
    version: str
    twin_of: str | None = None
    wall_seconds: int


class ManifestEntry(Exported):
    task_digest: str
    digest: str  # of what was written for it


class Manifest(Record):
    kind: Kind
    tasks: dict[str, ManifestEntry]  # by folder

    @classmethod
    def find(cls, folder: Path) -> "Manifest | None":
        path = folder / MANIFEST_FILE
        return documents.load_json(cls, path) if path.is_file() else None


class Export(Record):
    """What an export did, by task id."""

    path: str
    tasks: tuple[str, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]
    changed: tuple[str, ...]
    kept: tuple[str, ...]  # files in the folder that are not ours

    @classmethod
    def between(cls, old: Manifest | None, new: Manifest, path: Path, kept: Sequence[str]) -> "Export":
        before, after = ({e.task: e.digest for e in each.tasks.values()} if each else {} for each in (old, new))
        return cls(
            path=str(path),
            tasks=tuple(after),
            added=tuple(task for task in after if task not in before),
            removed=tuple(task for task in before if task not in after),
            changed=tuple(task for task in after if before.get(task, after[task]) != after[task]),
            kept=tuple(kept),
        )


def folder_names(ids: Sequence[str]) -> dict[str, str]:
    """The ids, by a name that suits Docker's images and a disk that ignores case."""
    names: dict[str, str] = {}
    for task_id in ids:
        name = re.sub(r"[^a-z0-9]+", "-", task_id.lower()).strip("-")
        if names.setdefault(name, task_id) != task_id:
            raise InputError(f"{names[name]} and {task_id} would both be exported as {name}; rename or leave out one.")
    return dict(sorted(names.items()))
