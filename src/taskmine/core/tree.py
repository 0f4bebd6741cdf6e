"""A tree of files, held by content id and read on demand. Git commits, folders and archives all become trees."""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from taskmine.core.errors import InputError

PLAIN, EXECUTABLE, LINK = 0o100644, 0o100755, 0o120000
MTIME = 1577836800  # every file's time, in snapshots and sandboxes; zip files cannot hold one before 1980
MAX_FILES = 500_000


@dataclass(frozen=True, slots=True)
class File:
    mode: int
    oid: str
    read: Callable[[], bytes] = field(compare=False, repr=False)

    @classmethod
    def of(cls, data: bytes, mode: int = PLAIN) -> "File":
        return cls(mode, content_id(data), lambda: data)

    def held(self) -> "File":
        """A copy that no longer needs the place it was read from."""
        return File.of(self.read(), self.mode)

    def text(self) -> str:
        data = self.read()
        return data.decode(json.detect_encoding(data), "replace")


Tree = Mapping[str, File]


def content_id(data: bytes) -> str:
    """The id that git gives these bytes, so that trees from different origins compare equal."""
    digest = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def git_mode(mode: int) -> int:
    return LINK if stat.S_ISLNK(mode) else EXECUTABLE if mode & stat.S_IXUSR else PLAIN


def join(folder: str, path: str) -> str:
    """Like `posixpath.join`, where the top of a tree is `.`."""
    return path if folder in ("", ".") else f"{folder}/{path}"


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "."


def ancestors(path: str) -> list[str]:
    """The folders above a path, nearest first, ending with `.`."""
    parts = path.split("/")
    return [*("/".join(parts[:end]) for end in range(len(parts) - 1, 0, -1)), "."]


def is_within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(folder + "/")


def is_safe(path: str) -> bool:
    return all(part.lower() not in ("", ".", "..", ".git") for part in path.split("/"))


def under(folder: str, tree: Tree) -> dict[str, File]:
    return {join(folder, path): file for path, file in tree.items()}


def changed(old: Tree, new: Tree) -> list[str]:
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def read_files(folder: Path, paths: Iterable[str]) -> dict[str, File]:
    """Those of the paths that are files or links. Links are never followed."""
    tree = {}
    for path in paths:
        full = folder / path
        mode = full.lstat().st_mode if os.path.lexists(full) else 0
        if stat.S_ISLNK(mode):
            tree[path] = File.of(os.readlink(bytes(full)), LINK)
        elif stat.S_ISREG(mode):
            tree[path] = File(git_mode(mode), content_id(full.read_bytes()), full.read_bytes)
    return tree


def read_folder(folder: Path, skip: Callable[[Path], bool] = lambda folder: False) -> dict[str, File]:
    paths: list[str] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git" and not skip(Path(parent, name))]
        paths += (os.path.relpath(os.path.join(parent, name), folder) for name in files + folders if name != ".git")
        if len(paths) > MAX_FILES:
            raise InputError(f"{folder} is over the limit of {MAX_FILES:,} files; check that it is the right folder.")
    return read_files(folder, sorted(paths))


def write_folder(tree: Tree, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path, file in in_writing_order(tree):
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.mode == LINK:
            os.symlink(file.read(), bytes(target))
        else:
            target.write_bytes(file.read())
            target.chmod(file.mode & 0o777)


def in_writing_order(tree: Tree) -> list[tuple[str, File]]:
    """An order in which nothing is written through a link."""
    return sorted(tree.items(), key=lambda item: (item[1].mode == LINK, -len(item[0])))
