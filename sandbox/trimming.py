"""Keeping the cache, with its Docker volumes, below a size limit by removing what was used longest ago."""

import fcntl
import functools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from taskmine.core import cache
from taskmine.core.atomic import remove_folder
from taskmine.core.errors import InputError, MachineryError
from taskmine.sandbox.isolation import docker_may_answer
from taskmine.sandbox.volume_usage import last_use

DEFAULT_GB = 20
_TRIM_INTERVAL_SECONDS = 3600
# These folders of the cache are never trimmed. A repository in `clones` may be in use, and the others are tiny.
_KEPT_FOLDERS = ("locks", "etc", "machine", "installed", "used", "clones", "agents", "repairs")


@dataclass(frozen=True)
class CacheEntry:
    """A file, folder or Docker volume that can be removed from the cache as a whole."""

    last_used: float
    size: int
    remove: Callable[[], object]


def size_of(path: Path) -> int:
    """Return the size in bytes of a file, or of all the files below a folder."""
    if not path.is_dir():
        return path.lstat().st_size
    size = 0
    for parent, _, names in os.walk(path):
        size += sum(os.lstat(os.path.join(parent, name)).st_size for name in names)
    return size


def _entries_on_disk() -> Iterator[CacheEntry]:
    for path in cache.root().glob("*/*"):
        kind = path.parent.name
        if kind in _KEPT_FOLDERS:
            continue
        last_used = last_use(path.name) if kind == "volumes" else path.lstat().st_mtime
        remove = functools.partial(remove_folder, path) if path.is_dir() else path.unlink
        yield CacheEntry(last_used, size_of(path), remove)


def _entries_in_docker() -> Iterator[CacheEntry]:
    """Yield a `CacheEntry` for each Docker volume made for this cache folder, or nothing if Docker does not answer."""
    if not docker_may_answer():
        return
    from taskmine.sandbox.backends import docker_engine

    with suppress(MachineryError):
        client = docker_engine.connect()
        for name, size in docker_engine.volume_sizes(client).items():
            yield CacheEntry(last_use(name), size, functools.partial(docker_engine.remove_unused_volume, client, name))


def trim(max_bytes: float) -> None:
    """Shrink the cache to `max_bytes` by removing the least recently used entries.

    The folders in `_KEPT_FOLDERS` are neither counted nor removed. A failed removal is ignored.
    """
    entries = sorted([*_entries_on_disk(), *_entries_in_docker()], key=lambda entry: entry.last_used)
    excess = sum(entry.size for entry in entries) - max_bytes
    for entry in entries:
        if excess <= 0:
            break
        with suppress(OSError, MachineryError):
            entry.remove()
        excess -= entry.size


def _max_bytes() -> float:
    try:
        return float(os.environ.get("TASKMINE_CACHE_GB") or DEFAULT_GB) * 1e9
    except ValueError:
        raise InputError("TASKMINE_CACHE_GB is not a number; give the most gigabytes to keep.") from None


@functools.cache
def _trim_and_lock(root: Path) -> TextIO:
    """Trim the cache if that is due, then take a shared lock on the cache and return the open lock file.

    Trimming is due at most once an hour, and is skipped while another process holds the lock. `functools.cache` keeps
    the file open, so the lock lasts until this process ends.
    """
    max_bytes = _max_bytes()
    lock_file = (root / "in-use").open("a")
    last_trimmed = cache.recall("machine", "trimmed") or 0
    if time.time() - last_trimmed > _TRIM_INTERVAL_SECONDS:
        # The exclusive lock is refused while any other command holds a shared one.
        with suppress(BlockingIOError):
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            trim(max_bytes)
            cache.remember("machine", "trimmed", time.time())
    fcntl.flock(lock_file, fcntl.LOCK_SH)
    return lock_file


def hold_cache() -> None:
    """Stop other taskmine processes from deleting old cache entries until this process ends.

    This call may first delete old entries itself, to keep the cache within its size limit. That happens at most once an
    hour, and never while another process uses the cache.
    """
    _trim_and_lock(cache.root())
