"""Keeping the cache within its bound, by removing what was used longest ago."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache as once
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

from taskmine.core import cache
from taskmine.core.atomic import remove_folder
from taskmine.core.errors import InputError, MachineryError
from taskmine.sandbox.isolation import docker_may_answer

DEFAULT_GB = 20
_EVERY_SECONDS = 3600
# A clone may be open already, and the others are tiny.
_KEPT = ("locks", "etc", "machine", "installed", "used", "clones", "agents", "repairs")


class CacheEntry(NamedTuple):
    used: float
    size: int
    remove: Callable[[], object]


def size_of(path: Path) -> int:
    inside = (os.path.join(parent, name) for parent, _, names in os.walk(path) for name in names)
    return sum(os.lstat(file).st_size for file in inside) if path.is_dir() else path.lstat().st_size


def _volume_used(name: str) -> float:
    record = cache.root() / "used" / name
    return record.stat().st_mtime if record.exists() else 0


def _on_disk() -> Iterator[CacheEntry]:
    for path in (path for path in cache.root().glob("*/*") if path.parent.name not in _KEPT):
        used = _volume_used(path.name) if path.parent.name == "volumes" else path.lstat().st_mtime
        yield CacheEntry(used, size_of(path), partial(remove_folder, path) if path.is_dir() else path.unlink)


def _in_docker() -> Iterator[CacheEntry]:
    if docker_may_answer():
        from taskmine.sandbox.backends.docker_engine import volume_sizes

        with suppress(MachineryError):
            yield from (CacheEntry(_volume_used(name), size, remove) for name, size, remove in volume_sizes())


def trim(bound: float) -> None:
    entries = sorted([*_on_disk(), *_in_docker()], key=lambda entry: entry.used)
    excess = sum(entry.size for entry in entries) - bound
    for entry in entries:
        if excess > 0:
            with suppress(OSError, MachineryError):
                entry.remove()
            excess -= entry.size


def _bound() -> float:
    try:
        return float(os.environ.get("TASKMINE_CACHE_GB") or DEFAULT_GB) * 1e9
    except ValueError:
        raise InputError("TASKMINE_CACHE_GB is not a number; give the most gigabytes to keep.") from None


@once
def _hold(root: Path) -> TextIO:
    bound, stream = _bound(), (root / "in-use").open("a")
    if time.time() - (cache.recall("machine", "trimmed") or 0) > _EVERY_SECONDS:
        with suppress(BlockingIOError):
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            trim(bound)
            cache.remember("machine", "trimmed", time.time())
    fcntl.flock(stream, fcntl.LOCK_SH)
    return stream


def hold_cache() -> None:
    """Trim, if that is due and nobody else is at work. Then keep others from it while this process lives."""
    _hold(cache.root())
