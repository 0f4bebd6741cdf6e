"""The manifest of an export, `taskmine-manifest.json`, which says which task each of the export's folders holds.

The manifest is never copied into a Docker image.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from taskmine.core import documents
from taskmine.core.documents import FrozenModel, Record
from taskmine.core.errors import InputError

MANIFEST_FILE = "taskmine-manifest.json"
ExportKind = Literal["harbor", "swebench"]


class ExportedTask(FrozenModel):
    """A task's id, version and time limit, as they were when the task was exported.

    The exported grading program copies this record into every grade, so that an import knows which task was run.
    """

    task: str
    version: str
    twin_of: str | None = None
    wall_seconds: int


class ManifestEntry(ExportedTask):
    """One task in an export's manifest. The digests show whether the task has changed since the export."""

    task_digest: str  # of the task's record in the task set
    digest: str  # of all that the export wrote for the task


class Manifest(Record):
    """The list of the tasks in an export's folder."""

    kind: ExportKind
    tasks: dict[str, ManifestEntry]  # by folder name

    @classmethod
    def find(cls, folder: Path) -> "Manifest | None":
        """Return the manifest in a folder, or None if the folder has none."""
        path = folder / MANIFEST_FILE
        return documents.load_json(cls, path) if path.is_file() else None

    def digests_by_id(self) -> dict[str, str]:
        """Return a dict that maps each task's id to the digest of everything that the export wrote for that task."""
        return {entry.task: entry.digest for entry in self.tasks.values()}


class Export(Record):
    """The result of an export: the ids of the exported tasks, and which tasks differ from the previous export."""

    path: str
    tasks: tuple[str, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]
    changed: tuple[str, ...]
    kept: tuple[str, ...]  # The user's own files in the folder.

    @classmethod
    def between(cls, old: Manifest | None, new: Manifest, path: Path, kept: Sequence[str]) -> "Export":
        """Compare two exports' manifests, and return which tasks were added, removed and changed.

        `path` is the export's folder. `old` is None if there was no earlier export. `kept` names the user's own files
        that stayed in the folder.
        """
        before = old.digests_by_id() if old else {}
        after = new.digests_by_id()
        return cls(
            path=str(path),
            tasks=tuple(after),
            added=tuple(task for task in after if task not in before),
            removed=tuple(task for task in before if task not in after),
            changed=tuple(task for task in after if task in before and before[task] != after[task]),
            kept=tuple(kept),
        )


def folder_names(ids: Sequence[str]) -> dict[str, str]:
    """Return a dict that maps the folder name for each exported task to the task's id: `{"fix-a-b": "Fix_a.b"}`.

    The names hold only lower-case letters, digits and dashes, so they suit Docker images and disks that ignore case.
    Raises InputError if two ids get the same name.
    """
    names: dict[str, str] = {}
    for task_id in ids:
        name = re.sub(r"[^a-z0-9]+", "-", task_id.lower()).strip("-")
        if names.setdefault(name, task_id) != task_id:
            raise InputError(f"{names[name]} and {task_id} would both be exported as {name}; rename or leave out one.")
    return dict(sorted(names.items()))
