"""Reading a repository's go.mod files, and the imports in its Go source."""

import re
from collections.abc import Iterator

from taskmine.core.tree import File, Tree, ancestors, join

MANIFESTS = ("go.mod", "go.sum", "go.work", "go.work.sum")
# The folders that the go command passes over.
_IGNORED = re.compile(r"(^|/)(testdata|vendor|[._][^/]*)/")
# Matches `example.com/a v1.2.3`, after `require` or inside a `require (...)` block.
_REQUIREMENT = re.compile(r"(?m)^\s*(?:require\s+)?([\w.~/-]+)\s+(v\d\S*)\s*(?://.*)?$")
# Matches an `import (...)` block or a single import line.
_IMPORTS = re.compile(r"(?ms)^import\s*\((.*?)^\)|^import\s+([^(\n]+)")


def is_built(path: str) -> bool:
    """Return whether the go command would compile a file, judging by its path.

    The path must end in `.go`. No part of it may be `testdata` or `vendor`, or start with a dot or an underscore.
    """
    return path.endswith(".go") and not _IGNORED.search(f"{path}/")


def root_of(tree: Tree, path: str) -> str | None:
    """Return the folder of the module that a file belongs to, or None if no go.mod is above it."""
    return next((folder for folder in ancestors(path) if join(folder, "go.mod") in tree), None)


def manifests(tree: Tree) -> dict[str, File]:
    """Return the go.mod, go.sum and go.work files of a tree, by path.

    Folders that Go ignores, such as `vendor` and `testdata`, are skipped.
    """
    named = (path for path in tree if path.rpartition("/")[2] in MANIFESTS)
    return {path: tree[path] for path in named if not _IGNORED.search(path)}


def least_version(file: File) -> str:
    """Return the oldest Go version that a go.mod or go.work file allows: the line `go 1.21.3` gives `1.21`.

    A file with no `go` line gives `1.0`.
    """
    found = re.search(r"(?m)^go\s+(1\.\d+)", file.text())
    return found[1] if found else "1.0"


def _requirements(go_mod: File) -> dict[str, str]:
    """Return a dict that maps each module that a go.mod file requires to its version."""
    without_other_lists = re.sub(r"(?ms)^(exclude|retract)\s*\(.*?^\)", "", go_mod.text())
    return dict(_REQUIREMENT.findall(without_other_lists))


def merged_manifests(start: Tree, fix: Tree) -> dict[str, File]:
    """Return the fix's go.mod, go.sum and go.work files by path, putting back any dependency that the fix removed.

    Otherwise tests would fail on `start`, the code before the fix, merely because a dependency is missing.
    """
    merged = manifests(fix)
    for path, old in manifests(start).items():
        new = merged.get(path)
        if new is None or new == old:
            continue
        if path.endswith("go.mod"):
            kept = _requirements(new)
            dropped = [
                f"require {name} {version}\n" for name, version in _requirements(old).items() if name not in kept
            ]
            merged[path] = File.of("\n".join([new.text(), *dropped]).encode())
        elif path.endswith(".sum"):
            lines = sorted({*old.text().splitlines(), *new.text().splitlines()})
            merged[path] = File.of("".join(f"{line}\n" for line in lines).encode())
    return merged


def imports(file: File) -> Iterator[str]:
    """Yield the path of each package that a Go file imports."""
    for block in _IMPORTS.findall(file.text()):
        yield from re.findall(r'(?m)^\s*(?:[\w.]+\s+)?"([\w.~/-]+)"', "".join(block))


def outside_imports(tree: Tree, roots: list[str]) -> list[str]:
    """Return the sorted import paths of the third-party and standard-library packages that a tree's Go code uses.

    Only the modules in the folders `roots` are read. Imports of any module in the tree itself are left out.
    """
    declarations = (re.search(r'(?m)^module\s+"?([^\s"]+)', file.text()) for file in manifests(tree).values())
    own_modules = tuple(f"{declaration[1]}/" for declaration in declarations if declaration)
    imported: set[str] = set()
    for path, file in tree.items():
        if is_built(path) and root_of(tree, path) in roots:
            imported.update(imports(file))
    return sorted(name for name in imported if not f"{name}/".startswith(own_modules))
