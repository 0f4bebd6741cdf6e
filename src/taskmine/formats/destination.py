"""An export's folder, which is built aside and swapped in whole."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from taskmine.core import documents
from taskmine.core.cache import digest
from taskmine.core.errors import InputError
from taskmine.core.tree import Tree, write_folder
from taskmine.formats.bundle import Bundle
from taskmine.formats.manifest import MANIFEST_FILE, Export, Kind, Manifest, ManifestEntry
from taskmine.tasks.records.task import task_digest


def tree_digest(tree: Tree) -> str:
    return digest([(path, file.mode, file.oid) for path, file in sorted(tree.items())])


class Destination:
    def __init__(self, path: Path, kind: Kind, names: Mapping[str, str], overwrite: bool, *also: str) -> None:
        """Refuses a place that must not be written, and writes nothing. `also` names the export's other files."""
        self._given, self._path, self._kind = path, path.resolve(), kind
        if Path.cwd().is_relative_to(self._path):
            raise InputError(f"{path} holds the current folder, so it cannot be replaced; name a folder inside it.")
        above = next(folder for folder in self._path.parents if folder.exists())
        if not above.is_dir() or (self._path.exists() and not self._path.is_dir()):
            raise InputError(f"{path} is a file, or lies below one; name a folder.")
        # Their names are fixed, so that the next export finds what a killed one left.
        self._new, self._old = (above / f".taskmine-{age}-{digest(str(self._path))[:16]}" for age in ("new", "old"))
        self._current = self._old if self._old.exists() and not self._path.exists() else self._path
        present = sorted(os.listdir(self._current)) if self._current.exists() else []
        self._previous = Manifest.find(self._current)
        if present and (not self._previous or self._previous.kind != kind):
            raise InputError(f"{path} holds files that `export {kind}` did not write; name a new or empty folder.")
        if present and not overwrite:
            raise InputError(f"{path} holds an earlier export; pass --overwrite to replace it.")
        ours = {MANIFEST_FILE, *also, *(self._previous.tasks if self._previous else ())}
        self._kept = [name for name in present if name not in ours]
        if clash := [name for name in self._kept if name in names]:
            raise InputError(f"{path / clash[0]} is not ours, and a task needs its name; move it away.")
        self._entries: dict[str, ManifestEntry] = {}

    @contextmanager
    def staging(self) -> Iterator[Path]:
        if self._current != self._path:
            self._current.rename(self._path)
        for leftover in (self._new, self._old):
            shutil.rmtree(leftover, ignore_errors=True)
        self._new.mkdir()
        try:
            yield self._new
        finally:
            shutil.rmtree(self._new, ignore_errors=True)

    def add(self, name: str, bundle: Bundle, files: Tree, *beside: object) -> None:
        """`beside` is whatever else is written for this task, outside its folder."""
        write_folder(files, self._new / name)
        self._entries[name] = ManifestEntry(
            **bundle.exported.model_dump(),
            task_digest=task_digest(bundle.stored.folder),
            digest=digest(tree_digest(files), beside),
        )

    def swap(self) -> Export:
        manifest = Manifest(kind=self._kind, tasks=dict(sorted(self._entries.items())))
        documents.save_json(manifest, self._new / MANIFEST_FILE)
        for name in self._kept:
            theirs = self._path / name
            if theirs.is_dir() and not theirs.is_symlink():
                shutil.copytree(theirs, self._new / name, symlinks=True)
            else:
                shutil.copy2(theirs, self._new / name, follow_symlinks=False)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if self._path.exists():
            self._path.rename(self._old)
        self._new.rename(self._path)
        shutil.rmtree(self._old, ignore_errors=True)
        return Export.between(self._previous, manifest, self._given, self._kept)
