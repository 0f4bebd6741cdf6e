"""A cache of compiled modules and of pytest's rewritten test modules, keyed by the content of their source.

A tree is only ever given the bytecode of files that it holds byte for byte, so none can be stale, and none can come
from a fix that the tree lacks.
"""

import struct

from taskmine.core import cache
from taskmine.core.atomic import write_file
from taskmine.core.tree import MTIME, PLAIN, File, Tree


class BytecodeCache:
    """The .pyc files of one Python and pytest version, kept in the user's cache folder.

    `pytest` is the pinned version, or None if pytest is the code under test. `scope` holds whatever else could change
    the bytecode: caches with different scopes share nothing.
    """

    def __init__(self, python: str, pytest: str | None, scope: object) -> None:
        tag = f"cpython-{python.replace('.', '')}"
        self._tags = [tag, f"{tag}-pytest-{pytest}"] if pytest else [tag]
        self._folder = cache.root() / "bytecode" / cache.digest(scope)
        self._looked_up: dict[tuple[str, str], dict[str, File]] = {}

    def compiled_from(self, tree: Tree) -> dict[str, File]:
        """Return the cached .pyc files for a tree's Python files, by the paths where Python looks for them."""
        compiled: dict[str, File] = {}
        for path, source in tree.items():
            if path.endswith(".py"):
                compiled.update(self._look_up(path, source))
        return compiled

    def keep(self, tree: Tree, written: Tree) -> None:
        """Store the .pyc files that a run wrote, if they were compiled from the tree's files as those were laid."""
        for pyc_path, compiled in written.items():
            folder, _, name = pyc_path.rpartition("/__pycache__/")
            path = f"{folder}/{name.partition('.')[0]}.py"
            data = compiled.read()
            # The header holds the source's time. Any time but ours means that the run rewrote the source first.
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
