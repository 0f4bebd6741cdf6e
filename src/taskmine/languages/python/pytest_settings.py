"""Finding pytest's settings as pytest itself does."""

from typing import Any

from taskmine.core.configfiles import ini, table, toml
from taskmine.core.tree import Tree, ancestors, join

_NAMES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


def read(tree: Tree, path: str) -> dict[str, Any] | None:
    """The settings in a file, or None if pytest would pass over it."""
    name = path.rpartition("/")[2]
    data = (toml if name.endswith(".toml") else ini)(tree[path])
    if name == "pyproject.toml":
        return table(data, "tool", "pytest", "ini_options") or table(data, "tool", "pytest") or None
    section = "tool:pytest" if name == "setup.cfg" else "pytest"
    return table(data, section) if section in data or "pytest" in name else None


def find(tree: Tree, folder: str) -> tuple[str | None, dict[str, Any]]:
    """The file that governs a folder, and its settings."""
    for parent in ancestors(join(folder, "_")):
        for path in (join(parent, name) for name in _NAMES):
            if path in tree and (settings := read(tree, path)) is not None:
                return path, settings
    return None, {}
