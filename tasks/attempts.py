"""A tree of files, held by content id and read on demand. Git commits, folders and archives all become trees."""

import os
from pathlib import Path

from taskmine.core.tree import File, read_folder


def read_work_tree(folder: Path) -> dict[str, File]:
    """A folder that somebody has worked in, less their installed packages and tools' caches."""
    caches = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox")
    # A node_modules without any of these is a fixture.
    installed = (".bin", ".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")

    def skip(inner: Path) -> bool:
        marks = installed if inner.name == "node_modules" else ("pyvenv.cfg",)
        return inner.name in caches or any(os.path.lexists(inner / mark) for mark in marks)

    return read_folder(folder, skip)
