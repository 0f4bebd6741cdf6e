"""Writing an export's output folder, so that a failure never leaves it half written.

The export is built in a temporary folder nearby, which is then renamed to replace any earlier export.
"""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from taskmine.core import documents
from taskmine.core.cache import digest
from taskmine.core.errors import InputError
from taskmine.core.tree import Tree, write_folder
from taskmine.formats.bundle import TaskBundle
from taskmine.formats.manifest import MANIFEST_FILE, Export, ExportKind, Manifest, ManifestEntry
from taskmine.tasks.records.task import task_digest


def tree_digest(tree: Tree) -> str:
    """Return a digest of a tree's paths, modes and contents."""
    return digest([(path, file.mode, file.oid) for path, file in sorted(tree.items())])


class ExportFolder:
    """The output folder of one export, which is built under a temporary name and then moved into place.

    Inside a `with folder.staging():` block, call `add` for each task, and then call `swap`.
    """

    def __init__(
        self, path: Path, kind: ExportKind, names: Mapping[str, str], overwrite: bool, *other_files: str
    ) -> None:
        """Raise InputError unless an export may be written to `path`. Nothing is written yet.

        `names` is `{folder name: task id}`. `overwrite` allows replacing an earlier export of the same `kind`.
        `other_files` names any extra files that the export puts beside the tasks' folders.
        """
        self._given_path = path
        self._path = path.resolve()
        self._kind = kind
        self._entries: dict[str, ManifestEntry] = {}
        parent = self._existing_parent()
        # These names are the same each time, so that the next export finds what a killed one left.
        suffix = digest(str(self._path))[:16]
        self._new = parent / f".taskmine-new-{suffix}"
        self._old = parent / f".taskmine-old-{suffix}"
        # If an export was killed in the middle of `swap`, the export that it was replacing is now at `self._old`.
        self._earlier = self._old if self._old.exists() and not self._path.exists() else self._path
        self._earlier_manifest = Manifest.find(self._earlier)
        self._foreign_files = self._find_foreign_files(overwrite, other_files)
        for name in self._foreign_files:
            if name in names:
                raise InputError(f"{path / name} is not ours, and a task needs its name; move it away.")

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Create and yield the empty temporary folder in which the export is built.

        Anything that a killed export left behind is tidied up first. The folder is removed when the block ends, unless
        `swap` has moved it into place.
        """
        if self._earlier != self._path:
            self._earlier.rename(self._path)
        for leftover in (self._new, self._old):
            shutil.rmtree(leftover, ignore_errors=True)
        self._new.mkdir()
        try:
            yield self._new
        finally:
            shutil.rmtree(self._new, ignore_errors=True)

    def add(self, name: str, bundle: TaskBundle, files: Tree, *written_elsewhere: object) -> None:
        """Write a task's `files` into the export's subfolder `name`, and add the task to the export's manifest.

        The manifest keeps a digest of `files`, so that a later export can tell whether the task has changed.
        `written_elsewhere` is extra data for that digest, such as the task's row in a SWE-bench file.
        """
        write_folder(files, self._new / name)
        self._entries[name] = ManifestEntry(
            **bundle.exported.model_dump(),
            task_digest=task_digest(bundle.stored.folder),
            digest=digest(tree_digest(files), written_elsewhere),
        )

    def swap(self) -> Export:
        """Move the newly built export to its final path, and return how it differs from any export that it replaces.

        The manifest is written first. Files that the user added at the top of the earlier export are copied into the
        new one.
        """
        manifest = Manifest(kind=self._kind, tasks=dict(sorted(self._entries.items())))
        documents.save_json(manifest, self._new / MANIFEST_FILE)
        for name in self._foreign_files:
            source = self._path / name
            if source.is_dir() and not source.is_symlink():
                shutil.copytree(source, self._new / name, symlinks=True)
            else:
                shutil.copy2(source, self._new / name, follow_symlinks=False)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if self._path.exists():
            self._path.rename(self._old)
        self._new.rename(self._path)
        shutil.rmtree(self._old, ignore_errors=True)
        return Export.between(self._earlier_manifest, manifest, self._given_path, self._foreign_files)

    def _existing_parent(self) -> Path:
        """Return the nearest existing folder above the export's path.

        Raises InputError if the export's path is a file, lies below a file, or contains the current working directory.
        """
        path = self._given_path
        if Path.cwd().is_relative_to(self._path):
            raise InputError(f"{path} holds the current folder, so it cannot be replaced; name a folder inside it.")
        parent = next(folder for folder in self._path.parents if folder.exists())
        if not parent.is_dir() or (self._path.exists() and not self._path.is_dir()):
            raise InputError(f"{path} is a file, or lies below one; name a folder.")
        return parent

    def _find_foreign_files(self, overwrite: bool, other_files: Sequence[str]) -> list[str]:
        """Return the names of the files and folders that the user added at the top of an earlier export.

        The manifest, the tasks' folders and `other_files` belong to the export, and so are not listed. Raises
        InputError if the folder is not empty and may not be replaced. Replacing needs both `overwrite` and an earlier
        export of the same kind.
        """
        present = sorted(os.listdir(self._earlier)) if self._earlier.exists() else []
        if not present:
            return []
        path = self._given_path
        manifest = self._earlier_manifest
        if not manifest or manifest.kind != self._kind:
            raise InputError(
                f"{path} holds files that `export {self._kind}` did not write; name a new or empty folder."
            )
        if not overwrite:
            raise InputError(f"{path} holds an earlier export; pass --overwrite to replace it.")
        ours = {MANIFEST_FILE, *other_files, *manifest.tasks}
        return [name for name in present if name not in ours]
