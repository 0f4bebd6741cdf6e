"""What a tree's go.mod files say."""

import re
from collections.abc import Iterator

from taskmine.core.tree import File, Tree, ancestors, join

MANIFESTS = ("go.mod", "go.sum", "go.work", "go.work.sum")
_IGNORED = re.compile(r"(^|/)(testdata|vendor|[._][^/]*)/")  # as the go command does
_REQUIRED = re.compile(r"(?m)^\s*(?:require\s+)?([\w.~/-]+)\s+(v\d\S*)\s*(?://.*)?$")
_IMPORTS = re.compile(r"(?ms)^import\s*\((.*?)^\)|^import\s+([^(\n]+)")


def is_built(path: str) -> bool:
    return path.endswith(".go") and not _IGNORED.search(f"{path}/")


def root_of(tree: Tree, path: str) -> str | None:
    return next((folder for folder in ancestors(path) if join(folder, "go.mod") in tree), None)


def manifests(tree: Tree) -> dict[str, File]:
    return {p: file for p, file in tree.items() if p.rpartition("/")[2] in MANIFESTS and not _IGNORED.search(p)}


def least_version(file: File) -> str:
    found = re.search(r"(?m)^go\s+(1\.\d+)", file.text())
    return found[1] if found else "1.0"


def _required(file: File) -> dict[str, str]:
    return dict(_REQUIRED.findall(re.sub(r"(?ms)^(exclude|retract)\s*\(.*?^\)", "", file.text())))


def for_both(start: Tree, fix: Tree) -> dict[str, File]:
    """The fix's manifests, plus what only the start requires, or its tests would be red for want of a module."""
    both = manifests(fix)
    for path, file in manifests(start).items():
        if path in both and file != both[path] and path.endswith("go.mod"):
            kept = _required(both[path])
            gone = (f"require {name} {version}\n" for name, version in _required(file).items() if name not in kept)
            both[path] = File.of("\n".join([both[path].text(), *gone]).encode())
        elif path in both and file != both[path] and path.endswith(".sum"):
            lines = sorted({*file.text().splitlines(), *both[path].text().splitlines()})
            both[path] = File.of("".join(f"{line}\n" for line in lines).encode())
    return both


def imports(file: File) -> Iterator[str]:
    for block in _IMPORTS.findall(file.text()):
        yield from re.findall(r'(?m)^\s*(?:[\w.]+\s+)?"([\w.~/-]+)"', "".join(block))


def outside_imports(tree: Tree, roots: list[str]) -> list[str]:
    """The packages of other modules, and of the standard library, that the modules at `roots` import."""
    declared = (re.search(r'(?m)^module\s+"?([^\s"]+)', file.text()) for file in manifests(tree).values())
    own = tuple(f"{found[1]}/" for found in declared if found)
    files = (file for path, file in tree.items() if is_built(path) and root_of(tree, path) in roots)
    return sorted({name for file in files for name in imports(file) if not f"{name}/".startswith(own)})
