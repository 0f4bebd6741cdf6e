"""Lock files, read as constraints: they fix the version of whatever is installed, and install nothing."""

import json
from collections import defaultdict

from packaging.version import InvalidVersion, Version

from taskmine.core.configfiles import lines, table, toml
from taskmine.core.tree import File, Tree, ancestors, join
from taskmine.languages.python.requirements import name_of

_NAMES = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock")


def constraints(tree: Tree, folder: str) -> list[str]:
    """From the lock file nearest above a folder."""
    for parent in ancestors(join(folder, "_")):
        for name in _NAMES:
            if file := tree.get(join(parent, name)):
                return _from_json(file) if name == "Pipfile.lock" else _from_toml(file)
    return []


def _from_json(file: File) -> list[str]:
    try:
        lock = json.loads(file.text())
    except ValueError:
        return []
    packages = table(lock, "develop") | table(lock, "default")
    return [name + entry["version"] for name, entry in packages.items() if "version" in entry]


def _from_toml(file: File) -> list[str]:
    locked: defaultdict[str, dict[Version, str]] = defaultdict(dict)
    for package in toml(file).get("package") or toml(file).get("packages") or []:
        source = table(package, "source")
        if {"editable", "virtual", "directory", "git", "path"} & {*source, str(source.get("type"))}:
            continue
        markers = lines(package.get("resolution-markers") or package.get("markers") or package.get("marker"))
        try:
            locked[name_of(package["name"])][Version(package["version"])] = " or ".join(f"({m})" for m in markers)
        except (KeyError, InvalidVersion):
            continue
    found = []
    for name, versions in locked.items():
        if len(versions) == 1:
            found.append(f"{name}=={min(versions)}")
        elif all(marker and "extra" not in marker for marker in versions.values()):
            found += [f"{name}=={version} ; {marker}" for version, marker in versions.items()]
        else:
            found.append(f"{name}>={min(versions).public},<={max(versions).public}")
    return found
