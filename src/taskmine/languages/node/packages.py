"""What a tree's package.json files say, and as much of them as an installer needs."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from posixpath import normpath, relpath
from typing import Any

from pathspec import GitIgnoreSpec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from taskmine.core.tree import File, Tree, ancestors, folder_of, is_within, join

LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "npm-shrinkwrap.json": "npm", "package-lock.json": "npm"}
DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_CONSTRAINTS = ("overrides", "resolutions", "pnpm", "peerDependenciesMeta", "dependenciesMeta")
_INSTALL_KEYS = (*DEPENDENCIES, "name", "workspaces", *_CONSTRAINTS)
# How node_modules is laid out. Other keys are logins, or do not matter here.
_LAYOUT = re.compile(
    r"(legacy-peer-deps|[\w-]*hoist[\w-]*(\[\])?|node-linker|[\w-]+-peer[\w-]*|[\w-]*workspace[\w-]*) *="
)
_ROOT_VERSION = re.compile(r'(?m)^(|    "": \{\n.*\n    )  "version": .*,\n')  # in npm's lock file


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


@lru_cache(maxsize=1024)
def _json(file: File) -> dict[str, Any]:
    try:
        return table(json.loads(file.text()))
    except ValueError:
        return {}


def yaml(file: File | None) -> dict[str, Any]:
    try:
        return table(YAML(typ="safe").load(file.text())) if file else {}
    except YAMLError:
        return {}


def package(tree: Tree, folder: str) -> dict[str, Any]:
    return _json(file) if (file := tree.get(join(folder, "package.json"))) else {}


def dependencies(tree: Tree, folder: str) -> dict[str, str]:
    return {name: str(spec) for key in DEPENDENCIES for name, spec in table(package(tree, folder).get(key)).items()}


def folders_above(tree: Tree, path: str) -> list[str]:
    """Those that have a package.json, nearest first."""
    return [folder for folder in ancestors(path) if join(folder, "package.json") in tree]


def members(tree: Tree, root: str) -> list[str]:
    """The packages of the workspace at `root`."""
    declared = package(tree, root).get("workspaces")
    patterns = yaml(tree.get(join(root, "pnpm-workspace.yaml"))).get("packages") or table(declared).get("packages")
    globs = (
        re.fullmatch(r"(!?)(.+)", str(text)) for text in patterns or (declared if isinstance(declared, list) else ())
    )
    spec = GitIgnoreSpec.from_lines(f"{glob[1]}/{normpath(glob[2])}/package.json" for glob in globs if glob)
    paths = (p for p in tree if p.endswith("/package.json") and is_within(p, root) and "node_modules/" not in p)
    return sorted({folder_of(path) for path in paths if spec.match_file(path.removeprefix(f"{root}/"))} - {root})


def install_root(tree: Tree, folder: str) -> str:
    """Where a package's dependencies are installed from: its workspace, or else the package."""
    above = folders_above(tree, join(folder, "_"))
    workspace = next((root for root in above if folder in members(tree, root)), None)
    locked = (root for root in above if lock_of(tree, root) or dependencies(tree, root))
    return workspace or next(locked, folder)


def lock_of(tree: Tree, root: str) -> str | None:
    """With several lock files, the one of the manager that the package names."""
    named = str(package(tree, root).get("packageManager", "")).partition("@")[0]
    found = [name for name in LOCKS if join(root, name) in tree]
    return min(found, key=lambda name: LOCKS[name] != named, default=None)


def installed_folders(tree: Tree, root: str) -> list[str]:
    """The root, its workspace, and the folders that they depend on by path."""
    folders = [root, *members(tree, root)]
    for folder in folders:
        paths = (re.match(r"(?:file|link|portal):(.*)", spec) for spec in dependencies(tree, folder).values())
        local = {normpath(join(folder, path[1])) for path in paths if path}
        folders += sorted(other for other in local - {*folders} if package(tree, other))
    return folders


def enclosing(tree: Tree, root: str) -> dict[str, str]:
    """By name, the folders of the package at `root` and of those above it."""
    return {str(name): f for f in folders_above(tree, join(root, "_")) if (name := package(tree, f).get("name"))}


def needs_install(tree: Tree, root: str) -> bool:
    return any(dependencies(tree, folder) for folder in installed_folders(tree, root))


def own_names(tree: Tree, root: str) -> dict[str, str]:
    return {str(name): f for f in installed_folders(tree, root) if (name := package(tree, f).get("name"))}


def manifests(tree: Tree, root: str, added: Mapping[str, Mapping[str, str]], locked: bool) -> Iterator[tuple[str, str]]:
    """Without scripts, patches and all else that is no dependency. `added` has further dependencies, by folder."""
    folders, lock = installed_folders(tree, root), lock_of(tree, root) if locked else None
    above, link = enclosing(tree, root), "file" if LOCKS.get(lock or "", "npm") == "npm" else "link"
    for folder in folders:
        own = package(tree, folder)
        # A root's version would only keep commits from sharing an environment.
        kept = {key: own[key] for key in (*_INSTALL_KEYS, *["version"] * (folder != root)) if key in own}
        if folder in added:
            kept["devDependencies"] = {**table(kept.get("devDependencies")), **added[folder]}
        kept |= {key: _from_the_tree(kept[key], folder, above, link) for key in DEPENDENCIES if key in kept}
        if "pnpm" in kept:
            kept["pnpm"] = _without_patches(kept["pnpm"])
        if folder == root and not lock and members(tree, root):
            kept["workspaces"] = [member.removeprefix(f"{root}/") for member in members(tree, root)]
        text = json.dumps({**kept, "private": True}, indent=1)
        yield join(folder, "package.json"), text if lock else re.sub(r'"workspace:[^"]*"', '"*"', text)
    if settings := tree.get(join(root, ".npmrc")):
        yield join(root, ".npmrc"), "".join(f"{line}\n" for line in settings.text().splitlines() if _LAYOUT.match(line))
    if lock and (workspace := yaml(tree.get(join(root, "pnpm-workspace.yaml")))):
        yield join(root, "pnpm-workspace.yaml"), json.dumps(_without_patches(workspace), indent=1, default=str)
    if lock:
        text = tree[join(root, lock)].text()
        yield (
            join(root, lock),
            _ROOT_VERSION.sub(lambda kept: kept[1].rstrip(" "), text) if LOCKS[lock] == "npm" else text,
        )


def _from_the_tree(needs: object, folder: str, own: Mapping[str, str], link: str) -> dict[str, Any]:
    """An example or a benchmark may depend on a release of the project, perhaps by an alias. None is looked up."""
    kept = dict(table(needs))
    for name, spec in kept.items():
        real = alias[1] if (alias := re.match(r"npm:(.[^@]*)", str(spec))) else name
        if real in own and not str(spec).startswith(("workspace:", "file:", "link:")):
            kept[name] = f"{link}:{relpath(f'/{own[real]}', f'/{folder}')}"
    return kept


def _without_patches(settings: object) -> dict[str, Any]:
    return {key: value for key, value in table(settings).items() if key not in ("patchedDependencies", "pnpmfile")}
