"""Compiled modules and rewritten assertions, kept by content.

A tree is only ever given the bytecode of files that it holds byte for byte, so none can be stale, and none can come
from a fix that the tree lacks.
"""

import struct
from collections.abc import Iterator

from taskmine.core import cache
from taskmine.core.atomic import write_file
from taskmine.core.tree import MTIME, PLAIN, File, Tree


class Bytecode:
    def __init__(self, python: str, pytest: str | None, scope: object) -> None:
        """`pytest` is the pinned version, and None if it is the code under test. `scope` is all else that matters."""
        tag = f"cpython-{python.replace('.', '')}"
        self._tags = [tag, f"{tag}-pytest-{pytest}"] if pytest else [tag]
        self._folder = cache.root() / "bytecode" / cache.digest(scope)
        self._known: dict[tuple[str, str], dict[str, File]] = {}

    def _names(self, path: str) -> Iterator[str]:
        folder, _, name = path.rpartition("/")
        return (f"{folder}/__pycache__/{name[:-3]}.{tag}.pyc" for tag in self._tags)

    def _stored(self, path: str, source: File) -> dict[str, File]:
        if (path, source.oid) not in self._known:
            keys = {name: cache.digest(name, source.oid) for name in self._names(path)}
            places = ((name, key, self._folder / key) for name, key in keys.items())
            self._known[path, source.oid] = {
                name: File(PLAIN, key, place.read_bytes) for name, key, place in places if place.exists()
            }
        return self._known[path, source.oid]

    def matching(self, tree: Tree) -> dict[str, File]:
        sources = ((path, file) for path, file in tree.items() if path.endswith(".py"))
        return {name: compiled for path, file in sources for name, compiled in self._stored(path, file).items()}

    def keep(self, tree: Tree, written: Tree) -> None:
        for name, compiled in written.items():
            folder, _, rest = name.rpartition("/__pycache__/")
            path, data = f"{folder}/{rest.partition('.')[0]}.py", compiled.read()
            # Any other time in the header means that the run rewrote the source first.
            if path in tree and name in self._names(path) and struct.pack("<I", MTIME) in data[4:12]:
                write_file(self._folder / cache.digest(name, tree[path].oid), data, durable=False)
                self._known.pop((path, tree[path].oid), None)
