"""Reading a tree's package.json files: their dependencies, their workspaces and their lock files."""

import json
import re
from functools import lru_cache
from posixpath import normpath
from typing import Any

from pathspec import GitIgnoreSpec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from taskmine.core.configfiles import table
from taskmine.core.tree import File, Tree, ancestors, folder_of, is_within, join

# Each lock file's name, with the package manager that writes it.
LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "npm-shrinkwrap.json": "npm", "package-lock.json": "npm"}
DEPENDENCY_KEYS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
# A dependency on a folder, such as `file:../calc`.
_PATH_DEPENDENCY = re.compile(r"(?:file|link|portal):(?P<path>.*)")


@lru_cache(maxsize=1024)
def parse_package(file: File) -> dict[str, Any]:
    """Parse a package.json. The result is empty if the file is malformed, and is shared, so it must not be changed."""
    try:
        return table(json.loads(file.text()))
    except ValueError:
        return {}


def read_package(tree: Tree, folder: str) -> dict[str, Any]:
    """Return the parsed package.json of a folder, which is empty if the file is missing or malformed."""
    file = tree.get(join(folder, "package.json"))
    return parse_package(file) if file else {}


def read_yaml(tree: Tree, path: str) -> dict[str, Any]:
    """Return the mapping in a YAML file, which is empty if the file is missing or malformed."""
    if path not in tree:
        return {}
    try:
        return table(YAML(typ="safe").load(tree[path].text()))
    except YAMLError:
        return {}


def dependencies(tree: Tree, folder: str) -> dict[str, str]:
    """Return the version range of each dependency, of whatever kind, that a folder's package.json names."""
    package = read_package(tree, folder)
    ranges: dict[str, str] = {}
    for key in DEPENDENCY_KEYS:
        ranges |= {name: str(wanted) for name, wanted in table(package, key).items()}
    return ranges


def package_folders_above(tree: Tree, path: str) -> list[str]:
    """Return the folders above a path that have a package.json, nearest first."""
    return [folder for folder in ancestors(path) if join(folder, "package.json") in tree]


def workspace_members(tree: Tree, root: str) -> list[str]:
    """Return the folders of the packages in the workspace at `root`, or nothing if `root` is no workspace."""
    patterns = []
    for glob in _workspace_globs(tree, root):
        negation = "!" if glob.startswith("!") else ""
        patterns.append(f"{negation}/{normpath(glob.removeprefix('!'))}/package.json")
    matcher = GitIgnoreSpec.from_lines(patterns)
    members = set()
    for path in tree:
        is_candidate = path.endswith("/package.json") and is_within(path, root) and "node_modules/" not in path
        if is_candidate and matcher.match_file(path.removeprefix(f"{root}/")):
            members.add(folder_of(path))
    return sorted(members - {root})


def install_root(tree: Tree, folder: str) -> str:
    """Return the folder from which a package's dependencies are installed.

    That is the root of its workspace, or else the nearest package with a lock file or dependencies, or else its own.
    """
    candidates = package_folders_above(tree, join(folder, "_"))
    for root in candidates:
        if folder in workspace_members(tree, root):
            return root
    for root in candidates:
        if lock_file_name(tree, root) or dependencies(tree, root):
            return root
    return folder


def lock_file_name(tree: Tree, root: str) -> str | None:
    """Return the name of a folder's lock file, or None if it has none.

    Among several, that of the package manager which package.json names is preferred.
    """
    named = str(read_package(tree, root).get("packageManager", "")).partition("@")[0]
    present = [name for name in LOCK_FILES if join(root, name) in tree]
    return min(present, key=lambda name: LOCK_FILES[name] != named, default=None)


def installed_folders(tree: Tree, root: str) -> list[str]:
    """Return the packages that an install at `root` covers: itself, its workspace, and their dependencies by path."""
    folders = [root, *workspace_members(tree, root)]
    for folder in folders:  # The list grows as dependencies are found.
        linked = set()
        for wanted in dependencies(tree, folder).values():
            if found := _PATH_DEPENDENCY.match(wanted):
                linked.add(normpath(join(folder, found["path"])))
        folders += sorted(other for other in linked if other not in folders and read_package(tree, other))
    return folders


def needs_install(tree: Tree, root: str) -> bool:
    """Return whether any package that an install at `root` covers has a dependency."""
    return any(dependencies(tree, folder) for folder in installed_folders(tree, root))


def installed_packages(tree: Tree, root: str) -> dict[str, str]:
    """Return the folder, by package name, of each of the repository's packages that an install at `root` covers."""
    return _folders_by_name(tree, installed_folders(tree, root))


def enclosing_packages(tree: Tree, root: str) -> dict[str, str]:
    """Return the folder, by package name, of the package at `root` and of each package above it."""
    return _folders_by_name(tree, package_folders_above(tree, join(root, "_")))


def _folders_by_name(tree: Tree, folders: list[str]) -> dict[str, str]:
    by_name = {}
    for folder in folders:
        if name := read_package(tree, folder).get("name"):
            by_name[str(name)] = folder
    return by_name


def _workspace_globs(tree: Tree, root: str) -> list[str]:
    """Return a workspace's patterns, such as `packages/*`, from pnpm-workspace.yaml or else from package.json."""
    workspaces = read_package(tree, root).get("workspaces")
    of_pnpm = read_yaml(tree, join(root, "pnpm-workspace.yaml")).get("packages")
    for globs in (of_pnpm, table(workspaces).get("packages"), workspaces):
        if globs and isinstance(globs, list):
            return [str(glob) for glob in globs if glob != ""]
    return []
