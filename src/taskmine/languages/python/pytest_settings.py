"""Finding pytest's settings in a tree, by the rules that pytest itself follows."""

from typing import Any, NamedTuple

from taskmine.core.configfiles import ini, table, toml
from taskmine.core.tree import File, Tree, ancestors, join
from taskmine.languages.inside.runner_settings import PYTEST_OWN_FILES, PYTEST_SHARED_FILES


class PytestSettings(NamedTuple):
    """The pytest configuration that applies to a folder: the path of the settings file, and the options in it."""

    path: str | None  # None if no file holds settings for that folder
    options: dict[str, Any]


def find(tree: Tree, folder: str) -> PytestSettings:
    """Return pytest's settings for `folder`, from the nearest configuration file in or above it.

    If there is no such file, the result has no path and no options.
    """
    for parent in ancestors(join(folder, "_")):
        for name in (*PYTEST_OWN_FILES, *PYTEST_SHARED_FILES):
            path = join(parent, name)
            if path not in tree:
                continue
            options = _read_options(name, tree[path])
            if options is not None:
                return PytestSettings(path, options)
    return PytestSettings(None, {})


def _read_options(name: str, file: File) -> dict[str, Any] | None:
    """Return the pytest options in a configuration file. `name` is the file's base name, such as `tox.ini`.

    Returns None if pytest would ignore the file for lack of a pytest section.
    """
    data = toml(file) if name.endswith(".toml") else ini(file)
    if name == "pyproject.toml":
        return table(data, "tool", "pytest", "ini_options") or table(data, "tool", "pytest") or None
    section = "tool:pytest" if name == "setup.cfg" else "pytest"
    if section in data or name in PYTEST_OWN_FILES:
        return table(data, section)
    return None
