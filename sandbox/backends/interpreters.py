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
    """A Python interpreter that is installed on this machine.

    `executable` is its path with links resolved, `prefix` is its `sys.prefix`, and `build` is its full `sys.version`.
    """

    executable: str
    prefix: str
    build: str


@functools.cache
def installed_interpreters() -> dict[str, Interpreter]:
    """Return a dict that maps each Python version on this machine, such as `3.12`, to an interpreter for it.

    Versions before 3.6 are left out. If a version is installed more than once, the first working interpreter is used.
    """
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
    """Return the folders in which to look for Python interpreters, in order of preference.

    The folders of pyenv and uv come first, then the folders on PATH. The folder of the running Python comes last.
    """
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
    """Run a Python executable to learn its path, prefix and version, or return None if it fails.

    A successful answer is cached on disk until the executable changes.
    """
    key = cache.digest(str(executable), executable.stat().st_ctime_ns)
    answer = cache.recall("interpreters", key)
    if not answer:
        process = subprocess.run([executable, "-I", "-S", "-c", _PROBE], capture_output=True, env={}, check=False)
        if process.returncode:
            return None
        answer = json.loads(process.stdout)
        cache.remember("interpreters", key, answer)
    return Interpreter(*answer)
