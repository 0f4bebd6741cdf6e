"""Finding the Python interpreters that are installed on this machine, for bubblewrap's sandboxes to use."""

import functools
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from taskmine.core import cache
from taskmine.sandbox.contract import version_key

# The supervisor needs ctypes, so an interpreter that was built without it must fail here.
_PROBE = "import ctypes, json, os, sys; print(json.dumps([os.path.realpath(sys.executable), sys.prefix, sys.version]))"


@dataclass(frozen=True)
class Interpreter:
    """An installed Python: its real path, its `sys.prefix`, and as `build` its full `sys.version`."""

    executable: str
    prefix: str
    build: str


@functools.cache
def installed_interpreters() -> dict[str, Interpreter]:
    """Map each minor version from 3.6 on, such as `3.12`, to the first working interpreter that is found for it."""
    interpreters: dict[str, Interpreter] = {}
    for folder in _search_folders():
        for path in _executables_in(folder):
            version = path.name.removeprefix("python")
            if version in interpreters or version_key(version) < (3, 6):
                continue
            interpreter = _probe(path.resolve())
            if interpreter:
                interpreters[version] = interpreter
    return interpreters


def _search_folders() -> list[Path]:
    """Return the folders to search, in order: pyenv's and uv's, those on PATH, and that of our own interpreter."""
    pyenv_root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    data_home = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    uv_root = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data_home / "uv/python")
    managed = sorted([*pyenv_root.glob("versions/3.*/bin"), *uv_root.glob("cpython-3.*/bin")], reverse=True)
    # A shim is a script that picks an interpreter by the user's settings, which a sandbox does not have.
    on_path = [Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder) and not folder.endswith("shims")]
    return [*managed, *on_path, Path(sys.base_prefix, "bin")]


def _executables_in(folder: Path) -> list[Path]:
    """Return the executable files in a folder that have names such as `python3.12`."""
    if not (os.access(folder, os.R_OK | os.X_OK) and folder.is_dir()):
        return []
    paths = [folder / name for name in os.listdir(folder) if re.fullmatch(r"python3\.\d+", name)]
    return [path for path in paths if os.access(path, os.X_OK)]


def _probe(executable: Path) -> Interpreter | None:
    """Ask an interpreter about itself, or return None if it does not work. Answers are cached."""
    key = cache.digest(str(executable), executable.stat().st_ctime_ns)
    answer = cache.recall("interpreters", key)
    if not answer:
        process = subprocess.run([executable, "-I", "-S", "-c", _PROBE], capture_output=True, env={}, check=False)
        if process.returncode:
            return None
        answer = json.loads(process.stdout)
        cache.remember("interpreters", key, answer)
    return Interpreter(*answer)
