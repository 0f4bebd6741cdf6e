"""The user's cache folder, with its locks, logs and small JSON values. Everything in it can be rebuilt."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

import platformdirs
from filelock import BaseFileLock, FileLock

from taskmine.core.atomic import write_file


def root() -> Path:
    """Return taskmine's cache folder, such as `~/.cache/taskmine`, and create it if necessary.

    If the environment variable TASKMINE_CACHE is set, the folder is `$TASKMINE_CACHE/taskmine`.
    """
    parent = os.environ.get("TASKMINE_CACHE") or platformdirs.user_cache_dir()
    folder = Path(parent).absolute() / "taskmine"
    # Only the owner may look inside, because the cache holds private code.
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def digest(*parts: object) -> str:
    """Return a hash of JSON-like values, as 24 hexadecimal digits.

    Task sets store ids that are made with this function, so its results must never change.
    """
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def lock(name: str) -> BaseFileLock:
    """Return the file lock called `name` in the cache folder, without acquiring it.

    Only one thread or process that uses this cache folder can hold the lock at a time.
    """
    return FileLock(root() / "locks" / name)


def recall(kind: str, key: str) -> Any:
    """Return the JSON value that `remember` stored in the cache's file `KIND/KEY`, or None if missing or damaged."""
    try:
        return json.loads((root() / kind / key).read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def remember(kind: str, key: str, value: object) -> None:
    """Store a value as JSON in the cache's file `KIND/KEY`."""
    write_file(root() / kind / key, json.dumps(value).encode(), durable=False)


def forget(kind: str, key: str) -> None:
    """Delete the value that `remember` stored under `kind` and `key`. Do nothing if there is none."""
    (root() / kind / key).unlink(missing_ok=True)


def write_log(name: str, text: str) -> Path:
    """Write a time-stamped log file in the cache, and return its path."""
    path = root() / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{name}.log"
    write_file(path, text.encode(errors="backslashreplace"), durable=False)
    return path
