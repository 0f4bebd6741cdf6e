"""Writing and removing files and folders atomically, so that a kill or a full disk never leaves a change half done.

Each change is prepared under a temporary name in the same folder, and takes effect with one rename.
"""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PARTIAL_PREFIX = ".partial-"


def _temporary_sibling(path: Path) -> Path:
    """Return an unused name in the same folder as `path`, and create that folder if it is missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(_PARTIAL_PREFIX + uuid.uuid4().hex)


def write_file(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Create or replace a file atomically, making its folder if necessary.

    `durable=False` skips the wait for the disk. That suits caches, which need not survive a power cut.
    """
    partial = _temporary_sibling(path)
    try:
        with partial.open("wb") as stream:
            stream.write(data)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield an empty temporary folder to fill, and rename that folder to `path` if the block succeeds.

    If `path` is already a non-empty folder, `path` is kept and the temporary folder is discarded.
    """
    partial = _temporary_sibling(path)
    partial.mkdir()
    try:
        yield partial
        try:
            partial.rename(path)
        except OSError:
            if not path.is_dir():
                raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def remove_folder(path: Path) -> None:
    """Remove a folder and its contents. It is renamed first, so nobody finds it half emptied under its own name."""
    partial = _temporary_sibling(path)
    path.rename(partial)
    shutil.rmtree(partial)


def remove_partial_writes(folder: Path) -> None:
    """Remove the temporary `.partial-*` files and folders that interrupted writes left directly inside `folder`.

    The caller must hold the folder's lock, or a write that is still in progress could be removed.
    """
    if not folder.is_dir():
        return
    for name in os.listdir(folder):
        if not name.startswith(_PARTIAL_PREFIX):
            continue
        partial = folder / name
        if partial.is_dir():
            shutil.rmtree(partial)
        else:
            partial.unlink()
