"""Writes that happen whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PREFIX = ".partial-"


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(_PREFIX + uuid.uuid4().hex)


def write_file(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Replace a file. Caches pass `durable=False`: they need not outlive a power cut."""
    partial = _beside(path)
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
    """Yield a folder to fill, which becomes `path` if the block succeeds and nobody else got there first."""
    partial = _beside(path)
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
    aside = _beside(path)
    path.rename(aside)
    shutil.rmtree(aside)


def sweep(folder: Path) -> None:
    """Remove what killed writers left in a folder. The caller holds the folder's lock."""
    names = os.listdir(folder) if folder.is_dir() else []
    for partial in (folder / name for name in names if name.startswith(_PREFIX)):
        if partial.is_dir():
            shutil.rmtree(partial)
        else:
            partial.unlink()
