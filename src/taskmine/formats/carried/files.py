"""Trees of files: on disk, in a snapshot, and packed as JSON."""

import json
import os
import shutil
import stat
import tarfile
from typing import Any, Dict, Iterator, Mapping, NamedTuple, Optional, Tuple

PLAIN, EXECUTABLE, LINK = 0o100644, 0o100755, 0o120000


class File(NamedTuple):
    mode: int
    data: bytes

    def read(self) -> bytes:
        return self.data


Tree = Dict[str, File]
Packed = Dict[str, Optional[Tuple[int, str]]]  # none: the file is deleted


def pack(tree: Mapping[str, Any], base: Optional[Mapping[str, Any]] = None) -> Packed:
    """A tree, or how it differs from a base."""
    base = base or {}
    return {
        path: (tree[path].mode, tree[path].read().decode("utf-8", "surrogateescape")) if path in tree else None
        for path in sorted({*tree, *base})
        if tree.get(path) != base.get(path)
    }


def unpack(packed: Packed) -> Tree:
    return {path: File(file[0], file[1].encode("utf-8", "surrogateescape")) for path, file in packed.items() if file}


def under(folder: str, tree: Tree) -> Tree:
    return {folder + "/" + path: file for path, file in tree.items()}


def load(path: str) -> Any:
    with open(path) as stream:
        return json.load(stream)


def save(value: object, path: str) -> None:
    with open(path, "w") as stream:
        json.dump(value, stream, indent=1)


def _git_mode(mode: int) -> int:
    return EXECUTABLE if mode & stat.S_IXUSR else PLAIN


def read_snapshot(path: str) -> Tree:
    tree = {}
    with tarfile.open(path, encoding="utf-8") as archive:
        for member in archive:
            content = None if member.issym() else archive.extractfile(member)
            data = content.read() if content else os.fsencode(member.linkname)
            tree[member.name] = File(_git_mode(member.mode) if content else LINK, data)
    return tree


def _is_scratch(folder: str) -> bool:
    marks = (os.path.lexists(os.path.join(folder, name)) for name in ("pyvenv.cfg", "CACHEDIR.TAG"))
    return os.path.basename(folder) in ("__pycache__", ".hypothesis") or any(marks)


def _walk(top: str) -> Iterator[str]:
    pending = [top] if os.path.isdir(top) else []
    while pending:
        for entry in list(os.scandir(pending.pop())):
            if entry.name.lower() == ".git":
                continue
            if entry.is_symlink() or entry.is_file():
                yield entry.path
            elif entry.is_dir() and not _is_scratch(entry.path):
                pending.append(entry.path)


def size_of(folder: str) -> int:
    return sum(os.lstat(path).st_size for path in _walk(folder))


def read_folder(folder: str) -> Tree:
    """Less history, virtual environments and tools' caches. Links are never followed."""
    tree = {}
    for path in _walk(folder):
        if os.path.islink(path):
            file = File(LINK, os.fsencode(os.readlink(path)))
        else:
            with open(path, "rb") as stream:
                file = File(_git_mode(os.fstat(stream.fileno()).st_mode), stream.read())
        tree[os.path.relpath(path, folder)] = file
    return tree


def write_folder(tree: Tree, folder: str, mtime: int) -> None:
    """Links come last, so that nothing is written through one."""
    for name, file in sorted(tree.items(), key=lambda item: (item[1].mode == LINK, -len(item[0]))):
        path = os.path.join(folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        remove(path)
        if file.mode == LINK:
            os.symlink(file.data, os.fsencode(path))
        else:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, file.mode & 0o777), "wb") as stream:
                stream.write(file.data)
        os.utime(path, (mtime, mtime), follow_symlinks=False)


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)
