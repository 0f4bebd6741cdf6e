"""Finding the `build` scripts that must run before a JavaScript package's tests."""

import shlex
from collections.abc import Mapping

from taskmine.core.configfiles import table
from taskmine.core.tree import Tree, is_within
from taskmine.languages.node import packages


def build_commands(tree: Tree, root: str, own_packages: Mapping[str, str]) -> tuple[str, ...]:
    """Return the `npm run build` commands that must run before the tests of the package in `root`.

    The commands build the packages in or below `root`, and their dependencies within the repository. `own_packages`
    maps the repository's package names to folders.

    A package without a `build` script gets no command. A workspace's root gets none if other packages do, because the
    root's script would only repeat their builds.
    """
    order = _dependencies_first(tree, root, own_packages)
    folders = [folder for folder in order if "build" in table(packages.read_package(tree, folder), "scripts")]
    if len(folders) > 1 and packages.workspace_members(tree, folders[-1]):
        folders.pop()  # The build script of a workspace's root only calls those of its members.
    return tuple(f"cd {shlex.quote(f'./{folder}')} && npm run build --if-present" for folder in folders)


def _dependencies_first(tree: Tree, root: str, own_packages: Mapping[str, str]) -> list[str]:
    """Return the folders of the packages to build, with each package after its dependencies.

    The list covers every package in or below `root`, plus their dependencies within the repository. `own_packages` maps
    the repository's package names to folders.
    """
    order: list[str] = []
    seen = set()

    def visit(folder: str) -> None:
        if folder in seen:
            return
        seen.add(folder)
        for name in sorted(packages.dependencies(tree, folder).keys() & own_packages.keys()):
            visit(own_packages[name])
        order.append(folder)

    for folder in own_packages.values():
        if folder != root and is_within(folder, root):
            visit(folder)
    visit(root)
    return order
