"""The Python interpreters that are installed on this machine."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from taskmine.core import cache as store
from taskmine.sandbox.backends import version_key

_PROBE = "import ctypes, json, os, sys; print(json.dumps([os.path.realpath(sys.executable), sys.prefix, sys.version]))"


@dataclass(frozen=True)
class Interpreter:
    executable: str
    prefix: str
    build: str


def _folders() -> list[Path]:
    home = Path.home()
    pyenv = Path(os.environ.get("PYENV_ROOT") or home / ".pyenv")
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
    installed = sorted([*pyenv.glob("versions/3.*/bin"), *uv.glob("cpython-3.*/bin")], reverse=True)
    on_path = [Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder) and not folder.endswith("shims")]
    return [*installed, *on_path, Path(sys.base_prefix, "bin")]


def _probe(executable: Path) -> Interpreter | None:
    key = store.digest(str(executable), executable.stat().st_ctime_ns)
    if not (facts := store.recall("interpreters", key)):
        probe = subprocess.run([executable, "-I", "-S", "-c", _PROBE], capture_output=True, env={}, check=False)
        if probe.returncode:
            return None
        store.remember("interpreters", key, facts := json.loads(probe.stdout))
    return Interpreter(*facts)


@cache
def installed() -> dict[str, Interpreter]:
    """One working CPython for each minor version from 3.6 on."""
    found: dict[str, Interpreter] = {}
    for folder in _folders():
        for path in map(Path, _names(folder)):
            version = path.name.removeprefix("python")
            usable = version not in found and version_key(version) >= (3, 6) and os.access(path, os.X_OK)
            if usable and (interpreter := _probe(path.resolve())):
                found[version] = interpreter
    return found


def _names(folder: Path) -> list[str]:
    names = os.listdir(folder) if os.access(folder, os.R_OK | os.X_OK) and folder.is_dir() else []
    return [os.path.join(folder, name) for name in names if re.fullmatch(r"python3\.\d+", name)]
