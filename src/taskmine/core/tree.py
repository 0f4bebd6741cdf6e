"""Trees of files, and their paths.

A tree maps relative paths, with `/` between their parts, to files. Folders have no entries of their own, and the top
folder is called `.`. Git commits, folders on disk and archives all become trees, so they can be compared and mixed.
"""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from taskmine.core.errors import InputError

# These are the three file modes that git records.
PLAIN = 0o100644
EXECUTABLE = 0o100755
LINK = 0o120000

# Every file in a snapshot or a sandbox is dated 1 January 2020. Zero would not do: zip files hold no date before 1980.
MTIME = 1577836800
MAX_FILES = 500_000


@dataclass(frozen=True, slots=True)
class File:
    """A file or symbolic link whose content is read on demand, by calling `read`. A link's content is its target.

    Two files are equal if they have the same `mode` and the same git object id (`oid`), so comparing them reads no
    content.
    """

    mode: int
    oid: str
    read: Callable[[], bytes] = field(compare=False, repr=False)

    @classmethod
    def of(cls, data: bytes, mode: int = PLAIN) -> "File":
        """Make a file from content that is in memory."""
        return cls(mode, content_id(data), lambda: data)

    def copy_into_memory(self) -> "File":
        """Return a copy whose content is in memory, so that it outlives the folder or repository it came from."""
        return File.of(self.read(), self.mode)

    def text(self) -> str:
        """Decode the content as UTF-8, UTF-16 or UTF-32, replacing any bytes that are invalid."""
        data = self.read()
        return data.decode(json.detect_encoding(data), "replace")


Tree = Mapping[str, File]


def content_id(data: bytes) -> str:
    """Return the object id that git would give a file with this content.

    Using git's id lets a file from a commit be compared with one from a folder or an archive.
    """
    digest = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def git_mode(mode: int) -> int:
    """Reduce a file system's mode bits to `LINK`, `EXECUTABLE` or `PLAIN`, as git does."""
    if stat.S_ISLNK(mode):
        return LINK
    if mode & stat.S_IXUSR:
        return EXECUTABLE
    return PLAIN


def join(folder: str, path: str) -> str:
    """Return `folder/path`, or just `path` if `folder` is `.` or empty."""
    return path if folder in ("", ".") else f"{folder}/{path}"


def folder_of(path: str) -> str:
    """Return the folder that holds a path: `a/b/c.py` gives `a/b`, and `c.py` gives `.`."""
    return path.rpartition("/")[0] or "."


def ancestors(path: str) -> list[str]:
    """Return the folders above a path, nearest first: `a/b/c.py` gives `a/b`, `a` and `.`."""
    folders = []
    while "/" in path:
        path = path.rpartition("/")[0]
        folders.append(path)
    folders.append(".")
    return folders


def is_within(path: str, folder: str) -> bool:
    """Tell whether `path` is `folder` itself or lies below it. Every path is within the folder `.`."""
    return folder in (".", path) or path.startswith(folder + "/")


def is_safe(path: str) -> bool:
    """Tell whether a path is safe to write below a folder.

    It must be relative, and no part of it may be empty, `.`, `..` or `.git` (in any letter case).
    """
    return all(part.lower() not in ("", ".", "..", ".git") for part in path.split("/"))


def prefix_paths(folder: str, tree: Tree) -> dict[str, File]:
    """Return a copy of `tree` with `folder/` put in front of every path."""
    return {join(folder, path): file for path, file in tree.items()}


def differing_paths(old: Tree, new: Tree) -> list[str]:
    """Return the sorted paths that were added, removed or modified between two trees."""
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def read_files(folder: Path, paths: Iterable[str]) -> dict[str, File]:
    """Return `{path: File}` for `paths`, which are relative to `folder`.

    Only existing regular files and symbolic links are included. Links are not followed. A regular file's content is not
    kept in memory, so the file must stay on disk while its `File` is in use.
    """
    tree = {}
    for path in paths:
        full_path = folder / path
        if not os.path.lexists(full_path):
            continue
        mode = full_path.lstat().st_mode
        if stat.S_ISLNK(mode):
            tree[path] = File.of(os.readlink(bytes(full_path)), LINK)
        elif stat.S_ISREG(mode):
            tree[path] = File(git_mode(mode), content_id(full_path.read_bytes()), full_path.read_bytes)
    return tree


def read_folder(folder: Path, skip: Callable[[Path], bool] = lambda folder: False) -> dict[str, File]:
    """Return a dict that maps the relative path of each file and link below `folder` to its `File`.

    `.git` is left out, and so is each subfolder for which `skip` returns true. A missing folder gives an empty dict.
    Raises InputError if there are more than `MAX_FILES` entries.
    """
    paths = []
    for parent, subfolders, files in os.walk(folder):
        subfolders[:] = [name for name in subfolders if name != ".git" and not skip(Path(parent, name))]
        # `os.walk` lists links to folders among the subfolders, so those names are looked at too.
        for name in files + subfolders:
            if name != ".git":
                paths.append(os.path.relpath(os.path.join(parent, name), folder))
        if len(paths) > MAX_FILES:
            raise InputError(f"{folder} is over the limit of {MAX_FILES:,} files; check that it is the right folder.")
    return read_files(folder, sorted(paths))


def write_folder(tree: Tree, folder: Path) -> None:
    """Write a tree's files and links below a folder, which is created if necessary."""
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
    """Return the `(path, file)` pairs of `tree` in a safe order for writing to disk.

    Symbolic links come last, with longer paths first, so that nothing is written through a link.
    """
    return sorted(tree.items(), key=lambda item: (item[1].mode == LINK, -len(item[0])))
