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
    """Parse a package.json, and return an empty dict if it is malformed. The result is cached, so do not modify it."""
    try:
        return table(json.loads(file.text()))
    except ValueError:
        return {}


def read_package(tree: Tree, folder: str) -> dict[str, Any]:
    """Parse the package.json in `folder`. Return an empty dict if the file is missing or malformed."""
    file = tree.get(join(folder, "package.json"))
    return parse_package(file) if file else {}


def read_yaml(tree: Tree, path: str) -> dict[str, Any]:
    """Parse the YAML file at `path` into a dict. Return an empty dict if the file is missing or malformed."""
    if path not in tree:
        return {}
    try:
        return table(YAML(typ="safe").load(tree[path].text()))
    except YAMLError:
        return {}


def dependencies(tree: Tree, folder: str) -> dict[str, str]:
    """Return a dict that maps each dependency in a folder's package.json to its version range.

    Development, optional and peer dependencies are included.
    """
    package = read_package(tree, folder)
    ranges: dict[str, str] = {}
    for key in DEPENDENCY_KEYS:
        ranges |= {name: str(wanted) for name, wanted in table(package, key).items()}
    return ranges


def package_folders_above(tree: Tree, path: str) -> list[str]:
    """Return the folders above a path that have a package.json, nearest first."""
    return [folder for folder in ancestors(path) if join(folder, "package.json") in tree]


def workspace_members(tree: Tree, root: str) -> list[str]:
    """Return the folders of the packages in the npm, yarn or pnpm workspace whose top folder is `root`.

    `root` itself is left out. The list is empty if `root` declares no workspace.
    """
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
    """Return the folder in which to run the package manager, in order to install the package in `folder`.

    For a member of a workspace, the result is the workspace's root. Otherwise the result is the nearest folder, at or
    above `folder`, whose package has a lock file or dependencies. The last resort is `folder` itself.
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
    """Return the name of the lock file in the folder `root`, such as `yarn.lock`, or None if there is none.

    If there are several, prefer the one for the package manager that package.json names under `packageManager`.
    """
    named = str(read_package(tree, root).get("packageManager", "")).partition("@")[0]
    present = [name for name in LOCK_FILES if join(root, name) in tree]
    return min(present, key=lambda name: LOCK_FILES[name] != named, default=None)


def installed_folders(tree: Tree, root: str) -> list[str]:
    """Return the folders of the repository's packages that `npm install` would set up if run in the folder `root`.

    The list holds `root`, the members of its workspace, and their path dependencies such as `file:../calc`.
    """
    folders = [root, *workspace_members(tree, root)]
    for folder in folders:  # The list grows as dependencies are found.
        linked = set()
        for wanted in dependencies(tree, folder).values():
            if found := _PATH_DEPENDENCY.match(wanted):
                linked.add(normpath(join(folder, found["path"])))
        folders += sorted(other for other in linked if other not in folders and read_package(tree, other))
    return folders


def needs_install(tree: Tree, root: str) -> bool:
    """Return whether the package in the folder `root`, or a member of its workspace, has any dependency."""
    return any(dependencies(tree, folder) for folder in installed_folders(tree, root))


def installed_packages(tree: Tree, root: str) -> dict[str, str]:
    """Return `{package name: folder}` for the repository's packages that are installed with the package in `root`.

    That package is itself included.
    """
    return _folders_by_name(tree, installed_folders(tree, root))


def enclosing_packages(tree: Tree, root: str) -> dict[str, str]:
    """Return `{package name: folder}` for each package.json in `root` or a parent folder."""
    return _folders_by_name(tree, package_folders_above(tree, join(root, "_")))


def _folders_by_name(tree: Tree, folders: list[str]) -> dict[str, str]:
    by_name = {}
    for folder in folders:
        if name := read_package(tree, folder).get("name"):
            by_name[str(name)] = folder
    return by_name


def _workspace_globs(tree: Tree, root: str) -> list[str]:
    """Return the patterns, such as `packages/*`, that list the members of the workspace in the folder `root`.

    They are read from pnpm-workspace.yaml, or else from package.json. The list is empty if there is no workspace.
    """
    workspaces = read_package(tree, root).get("workspaces")
    of_pnpm = read_yaml(tree, join(root, "pnpm-workspace.yaml")).get("packages")
    for globs in (of_pnpm, table(workspaces).get("packages"), workspaces):
        if globs and isinstance(globs, list):
            return [str(glob) for glob in globs if glob != ""]
    return []
