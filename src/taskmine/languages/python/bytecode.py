"""A cache of .pyc files, including the files that pytest writes for test modules.

Each entry is keyed by the exact content of its source file. So a test run never gets stale bytecode, and cached
bytecode cannot leak the fix into older code.
"""

import struct

from taskmine.core import cache
from taskmine.core.atomic import write_file
from taskmine.core.tree import MTIME, PLAIN, File, Tree


class BytecodeCache:
    """A cache of .pyc files for one Python version and one pytest version, kept in the user's cache folder.

    `python` is a version such as `3.11`. `pytest` is the installed version of pytest, or None if the environment has no
    pinned pytest. `scope` identifies anything else that could affect the bytecode. Caches with different scopes share
    nothing.
    """

    def __init__(self, python: str, pytest: str | None, scope: object) -> None:
        tag = f"cpython-{python.replace('.', '')}"
        self._tags = [tag, f"{tag}-pytest-{pytest}"] if pytest else [tag]
        self._folder = cache.root() / "bytecode" / cache.digest(scope)
        self._looked_up: dict[tuple[str, str], dict[str, File]] = {}

    def compiled_from(self, tree: Tree) -> dict[str, File]:
        """Return the cached .pyc files for the Python files in `tree`, keyed by their paths under `__pycache__`."""
        compiled: dict[str, File] = {}
        for path, source in tree.items():
            if path.endswith(".py"):
                compiled.update(self._look_up(path, source))
        return compiled

    def keep(self, tree: Tree, written: Tree) -> None:
        """Add to the cache the .pyc files that a test run wrote.

        `tree` holds the source files that the run was given, and `written` holds the .pyc files. A .pyc file is skipped
        if its source is not in `tree`, or if the run changed that source before compiling it.
        """
        for pyc_path, compiled in written.items():
            folder, _, name = pyc_path.rpartition("/__pycache__/")
            path = f"{folder}/{name.partition('.')[0]}.py"
            data = compiled.read()
            # A .pyc header holds its source's modification time. Any time but MTIME means the run rewrote the source.
            is_of_our_source = struct.pack("<I", MTIME) in data[4:12]
            if path in tree and pyc_path in self._pyc_paths(path) and is_of_our_source:
                write_file(self._folder / cache.digest(pyc_path, tree[path].oid), data, durable=False)
                self._looked_up.pop((path, tree[path].oid), None)

    def _pyc_paths(self, path: str) -> list[str]:
        folder, _, name = path.rpartition("/")
        return [f"{folder}/__pycache__/{name.removesuffix('.py')}.{tag}.pyc" for tag in self._tags]

    def _look_up(self, path: str, source: File) -> dict[str, File]:
        """Return the cached .pyc files of one source file, asking the disk only the first time."""
        if (path, source.oid) not in self._looked_up:
            found = {}
            for pyc_path in self._pyc_paths(path):
                key = cache.digest(pyc_path, source.oid)
                stored = self._folder / key
                if stored.exists():
                    found[pyc_path] = File(PLAIN, key, stored.read_bytes)
            self._looked_up[path, source.oid] = found
        return self._looked_up[path, source.oid]
