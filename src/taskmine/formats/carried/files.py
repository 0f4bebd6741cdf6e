"""File helpers for the programs that run inside an exported Docker image.

They read files from a folder or from start.tar.gz into memory, convert them to and from JSON, and write them to disk.
"""

import json
import os
import shutil
import stat
import tarfile
from typing import Any, Callable, Dict, List, Mapping, NamedTuple, Optional, Tuple

_PLAIN = 0o100644
_EXECUTABLE = 0o100755
_LINK = 0o120000
MAX_WRITTEN_BYTES = 512 << 20  # The most that an attempt may add to its work tree, or a test run write as its report.


class LoadedFile(NamedTuple):
    """A file held in memory, with its mode as git records it. The data of a symbolic link is its target."""

    mode: int
    data: bytes

    def read(self) -> bytes:
        """Return the file's content. This method lets the grading code use a LoadedFile like taskmine's `File`."""
        return self.data


LoadedTree = Dict[str, LoadedFile]
# Files, or changes to files, in a form that JSON can hold. Each path maps to (mode, text), or to None if it is deleted.
PackedTree = Dict[str, Optional[Tuple[int, str]]]


def pack(tree: Mapping[str, Any], base: Optional[Mapping[str, Any]] = None) -> PackedTree:
    """Return the differences from `base` to `tree`, as a dict that can be saved as JSON.

    Both arguments map paths to files. In the result, an added or changed path maps to its (mode, text), and a deleted
    path maps to None. With no `base`, every file of `tree` counts as added.
    """
    base = base or {}
    packed: PackedTree = {}
    for path in sorted({*tree, *base}):
        if path not in tree:
            packed[path] = None
        elif tree[path] != base.get(path):
            packed[path] = (tree[path].mode, tree[path].read().decode("utf-8", "surrogateescape"))
    return packed


def unpack(packed: PackedTree) -> LoadedTree:
    """Turn a result of `pack` back into a dict that maps paths to files, leaving out the paths marked as deleted."""
    tree = {}
    for path, entry in packed.items():
        if entry is not None:
            mode, text = entry
            tree[path] = LoadedFile(mode, text.encode("utf-8", "surrogateescape"))
    return tree


def load_json(path: str) -> Any:
    """Return the value in a JSON file."""
    with open(path) as stream:
        return json.load(stream)


def save_json(value: object, path: str) -> None:
    """Write a value to a file as JSON."""
    with open(path, "w") as stream:
        json.dump(value, stream, indent=1)


def read_snapshot(path: str) -> LoadedTree:
    """Read a task's start.tar.gz into a dict that maps each path in the archive to its file or symbolic link."""
    tree = {}
    with tarfile.open(path, encoding="utf-8") as archive:
        for member in archive:
            content = None if member.issym() else archive.extractfile(member)
            if content:
                tree[member.name] = LoadedFile(_git_mode(member.mode), content.read())
            else:
                tree[member.name] = LoadedFile(_LINK, os.fsencode(member.linkname))
    return tree


def list_files(top: str, skip: Callable[[str], bool] = lambda folder: False) -> List[str]:
    """Return the full paths of the files and links below `top`, without following links.

    Anything named `.git` is left out. So is a folder if `skip(full_path)` is true. If `top` is missing, the list is
    empty.
    """
    paths = []
    pending = [top] if os.path.isdir(top) else []
    while pending:
        for entry in list(os.scandir(pending.pop())):
            if entry.name.lower() == ".git":
                continue
            if entry.is_symlink() or entry.is_file():
                paths.append(entry.path)
            elif entry.is_dir() and not skip(entry.path):
                pending.append(entry.path)
    return paths


def total_size(paths: List[str]) -> int:
    """Return how many bytes these files hold together."""
    return sum(os.lstat(path).st_size for path in paths)


def load_files(top: str, paths: List[str]) -> LoadedTree:
    """Read the files at the full `paths`, and return a dict that maps each path, relative to `top`, to its file.

    A symbolic link is read as a link, and is not followed.
    """
    tree = {}
    for path in paths:
        if os.path.islink(path):
            file = LoadedFile(_LINK, os.fsencode(os.readlink(path)))
        else:
            with open(path, "rb") as stream:
                file = LoadedFile(_git_mode(os.fstat(stream.fileno()).st_mode), stream.read())
        tree[os.path.relpath(path, top)] = file
    return tree


def write_files(tree: Mapping[str, LoadedFile], folder: str, mtime: int) -> None:
    """Write the files of `tree` into `folder`, replacing whatever is at their paths.

    Every file gets `mtime` as its modification time.
    """
    # Links come last, the deepest first, so that nothing is written through one.
    for name in sorted(tree, key=lambda name: (tree[name].mode == _LINK, -len(name))):
        file = tree[name]
        path = os.path.join(folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        remove_path(path)
        if file.mode == _LINK:
            os.symlink(file.data, os.fsencode(path))
        else:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, file.mode & 0o777), "wb") as stream:
                stream.write(file.data)
        os.utime(path, (mtime, mtime), follow_symlinks=False)


def remove_path(path: str) -> None:
    """Remove a file, a link or a whole folder, if it exists."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def _git_mode(mode: int) -> int:
    return _EXECUTABLE if mode & stat.S_IXUSR else _PLAIN
