"""Cutting a repository's package.json, .npmrc and lock files down to what an installer needs.

Scripts, patches, logins and everything else that does not describe dependencies are removed. As a result, none of the
repository's code runs during an install, and commits with the same dependencies share an environment.
"""

import json
import re
from collections.abc import Mapping
from posixpath import relpath
from typing import Any

from taskmine.core.configfiles import table
from taskmine.core.tree import Tree, join
from taskmine.languages.node import packages
from taskmine.languages.node.packages import DEPENDENCY_KEYS, LOCK_FILES

_CONSTRAINT_KEYS = ("overrides", "resolutions", "pnpm", "peerDependenciesMeta", "dependenciesMeta")
_INSTALL_KEYS = (*DEPENDENCY_KEYS, "name", "workspaces", *_CONSTRAINT_KEYS)
# A line of an .npmrc that says how node_modules is laid out, such as `shamefully-hoist=true`. Other lines are logins,
# or do not matter here.
_LAYOUT_OPTION = re.compile(
    r"(legacy-peer-deps|[\w-]*hoist[\w-]*(\[\])?|node-linker|[\w-]+-peer[\w-]*|[\w-]*workspace[\w-]*) *="
)
# The line `"version": "1.2.3",` of the root package in npm's lock file: at the top level, and again in the entry "".
_ROOT_VERSION = re.compile(r'(?m)^(?P<before>|    "": \{\n.*\n    )  "version": .*,\n')
# A dependency that installs a package under another name, such as `npm:@acme/calc@^2`.
_ALIAS = re.compile(r"npm:(?P<name>.[^@]*)")


def installer_manifests(
    tree: Tree, root: str, added: Mapping[str, Mapping[str, str]], keep_lock: bool
) -> dict[str, str]:
    """Return trimmed copies of the files that a package manager needs for an install in the folder `root`.

    The result maps paths to texts. `added` holds extra dependencies, as `{package folder: {name: version range}}`. If
    `keep_lock` is false, the lock file is left out and the other files are adapted for npm.
    """
    lock = packages.lock_file_name(tree, root) if keep_lock else None
    texts = {}
    for folder in packages.installed_folders(tree, root):
        texts[join(folder, "package.json")] = _package_text(tree, root, folder, added.get(folder, {}), lock)
    if npmrc := tree.get(join(root, ".npmrc")):
        options = [line for line in npmrc.text().splitlines() if _LAYOUT_OPTION.match(line)]
        texts[join(root, ".npmrc")] = "".join(f"{line}\n" for line in options)
    if lock:
        workspace_path = join(root, "pnpm-workspace.yaml")
        if workspace := packages.read_yaml(tree, workspace_path):
            texts[workspace_path] = json.dumps(_without_patches(workspace), indent=1, default=str)
        texts[join(root, lock)] = _lock_text(tree, root, lock)
    return texts


def _package_text(tree: Tree, root: str, folder: str, added: Mapping[str, str], lock: str | None) -> str:
    """Return the text of the package.json in `folder`, cut down to the keys that a package manager needs.

    Dependencies on the package in `root`, or on a package above `root`, become paths. `root` is the folder where the
    install is run. `added` holds extra development dependencies. `lock` is the lock file's name. If `lock` is None, the
    text is adapted for npm.
    """
    package = packages.read_package(tree, folder)
    kept = {key: package[key] for key in _INSTALL_KEYS if key in package}
    # The root package's version is left out, as it would only stop commits from sharing an environment.
    if folder != root and "version" in package:
        kept["version"] = package["version"]
    if added:
        kept["devDependencies"] = {**table(kept, "devDependencies"), **added}

    own_packages = packages.enclosing_packages(tree, root)
    protocol = "link" if lock and LOCK_FILES[lock] != "npm" else "file"
    for key in DEPENDENCY_KEYS:
        if key in kept:
            kept[key] = _link_own_packages(table(kept, key), folder, own_packages, protocol)
    if "pnpm" in kept:
        kept["pnpm"] = _without_patches(table(kept, "pnpm"))
    if lock:
        return json.dumps({**kept, "private": True}, indent=1)

    # Without a lock file npm installs, and it knows neither pnpm-workspace.yaml nor `workspace:` ranges.
    members = packages.workspace_members(tree, root) if folder == root else []
    if members:
        kept["workspaces"] = [member.removeprefix(f"{root}/") for member in members]
    return re.sub(r'"workspace:[^"]*"', '"*"', json.dumps({**kept, "private": True}, indent=1))


def _link_own_packages(
    dependencies: Mapping[str, Any], folder: str, own_packages: Mapping[str, str], protocol: str
) -> dict[str, Any]:
    """Return a copy of `dependencies` that refers to the repository's own packages by path.

    For example, `"calc": "^2"` becomes `"calc": "file:.."`. Otherwise the install would download a published release,
    which could contain the fix.

    The path is relative to `folder`, and `protocol` is `file` or `link`. `own_packages` maps package names to folders.
    """
    linked = dict(dependencies)
    for name, wanted in dependencies.items():
        alias = _ALIAS.match(str(wanted))
        real_name = alias["name"] if alias else name
        if real_name in own_packages and not str(wanted).startswith(("workspace:", "file:", "link:")):
            path = relpath(f"/{own_packages[real_name]}", f"/{folder}")
            linked[name] = f"{protocol}:{path}"
    return linked


def _lock_text(tree: Tree, root: str, lock: str) -> str:
    """Return the text of the lock file named `lock` in the folder `root`.

    In npm's lock files the project's own version number is removed, so that commits which differ only in that number
    share an environment.
    """
    text = tree[join(root, lock)].text()
    if LOCK_FILES[lock] != "npm":
        return text
    return _ROOT_VERSION.sub(lambda found: found["before"].rstrip(" "), text)


def _without_patches(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in ("patchedDependencies", "pnpmfile")}
