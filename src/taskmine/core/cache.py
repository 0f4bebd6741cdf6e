"""The user's cache folder. Everything in it can be rebuilt."""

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
    folder = Path(os.environ.get("TASKMINE_CACHE") or platformdirs.user_cache_dir()).absolute() / "taskmine"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds private code
    return folder


def digest(*parts: object) -> str:
    """A short, stable name for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def lock(name: str) -> BaseFileLock:
    """Excludes other threads and other processes."""
    return FileLock(root() / "locks" / name)


def recall(kind: str, key: str) -> Any:
    """What `remember` stored, or None."""
    try:
        return json.loads((root() / kind / key).read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def remember(kind: str, key: str, value: object) -> None:
    write_file(root() / kind / key, json.dumps(value).encode(), durable=False)


def forget(kind: str, key: str) -> None:
    (root() / kind / key).unlink(missing_ok=True)


def write_log(name: str, text: str) -> Path:
    path = root() / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{name}.log"
    write_file(path, text.encode(errors="backslashreplace"), durable=False)
    return path
