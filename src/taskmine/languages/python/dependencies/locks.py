"""Turning lock files, such as uv.lock and poetry.lock, into pip constraints.

A constraint fixes the version of a package if that package gets installed. It does not cause it to be installed.
"""

import json
from collections import defaultdict
from typing import Any

from packaging.version import InvalidVersion, Version

from taskmine.core.configfiles import lines, table, toml
from taskmine.core.tree import File, Tree, ancestors, join
from taskmine.languages.python.dependencies.requirements import name_of

_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock")
_SOURCES_BESIDES_AN_INDEX = {"editable", "virtual", "directory", "git", "path"}


def lock_constraints(tree: Tree, folder: str) -> list[str]:
    """Return constraints such as `six==1.16.0` from the nearest lock file in or above `folder`.

    The list is empty if there is no lock file.
    """
    for parent in ancestors(join(folder, "_")):
        for name in _LOCK_FILES:
            if file := tree.get(join(parent, name)):
                return _read_pipfile_lock(file) if name == "Pipfile.lock" else _read_toml_lock(file)
    return []


def _read_pipfile_lock(file: File) -> list[str]:
    try:
        lock = json.loads(file.text())
    except ValueError:
        return []
    packages = table(lock, "develop") | table(lock, "default")
    return [f"{name}{entry['version']}" for name, entry in packages.items() if "version" in table(entry)]


def _read_toml_lock(file: File) -> list[str]:
    packages = toml(file).get("package") or toml(file).get("packages")
    if not isinstance(packages, list):
        return []
    markers_by_name: defaultdict[str, dict[Version, str]] = defaultdict(dict)
    for package in map(table, packages):
        if not _comes_from_an_index(package):
            continue
        try:
            version = Version(str(package["version"]))
            markers_by_name[name_of(str(package["name"]))][version] = _marker(package)
        except (KeyError, InvalidVersion):
            continue
    constraints = []
    for name, markers in markers_by_name.items():
        constraints += _constraints_for(name, markers)
    return constraints


def _comes_from_an_index(package: dict[str, Any]) -> bool:
    # uv gives the kind of source as a key, and Poetry as the value of `type`.
    source = table(package, "source")
    return _SOURCES_BESIDES_AN_INDEX.isdisjoint({*source, str(source.get("type"))})


def _marker(package: dict[str, Any]) -> str:
    """Return the environment marker of a package's entry in a lock file, such as `(python_version < "3.9")`.

    Several markers are joined by `or`. The result is "" if the entry has no marker, and so applies everywhere.
    """
    markers = lines(package.get("resolution-markers") or package.get("markers") or package.get("marker"))
    return " or ".join(f"({marker})" for marker in markers)


def _constraints_for(name: str, markers: dict[Version, str]) -> list[str]:
    """Return pip constraints that limit the package `name` to its versions in a lock file.

    `markers` maps each locked version to its environment marker, such as `python_version < "3.9"`. If the markers do
    not say which version applies, any version from the lowest to the highest is allowed.
    """
    if len(markers) == 1:
        return [f"{name}=={min(markers)}"]
    if all(marker and "extra" not in marker for marker in markers.values()):
        return [f"{name}=={version} ; {marker}" for version, marker in markers.items()]
    # The markers do not tell which version applies here, so any from the lowest to the highest is allowed.
    return [f"{name}>={min(markers).public},<={max(markers).public}"]
