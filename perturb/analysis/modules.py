"""The modules of a start and its fix together, and where an import or a dotted name leads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from taskmine.core.tree import ancestors, folder_of, join
from taskmine.perturb.analysis.scopes import HERE, Binding, Outline
from taskmine.perturb.analysis.vocabulary import is_standard


class Target(NamedTuple):
    space: Literal["module", "global", "attribute", "foreign"]  # of the last name in the path
    meaning: Literal["module", "ours", "foreign", "unknown"]  # of the value, which differs for an alias
    place: str = ""  # a module's stem; for what is foreign, its top-level module


_UNKNOWN = Target("attribute", "unknown")


def stem_of(path: str) -> str:
    """A module's path with no suffix; for a package, its folder."""
    stem = path.rpartition(".")[0]
    return folder_of(stem) if stem.rpartition("/")[2] == "__init__" else stem


class Modules:
    def __init__(self, outlines: Iterable[tuple[str, Outline]], roots: Sequence[str]) -> None:
        self._bindings: defaultdict[str, defaultdict[str, list[Binding]]] = defaultdict(lambda: defaultdict(list))
        self._stars: defaultdict[str, list[tuple[str, ...]]] = defaultdict(list)
        self._folders: dict[str, str] = {}  # where each module's relative imports start
        for path, outline in outlines:
            stem = stem_of(path)
            self._folders[stem] = folder_of(path)
            self._stars[stem] += outline.stars
            for name, bindings in outline.bindings.items():
                self._bindings[stem][name] += bindings
        self.packages = {stem for stem, folder in self._folders.items() if stem == folder} - {"."}
        self.stems = {*self._folders, *(folder for stem in self._folders for folder in ancestors(stem))} - {"."}
        self._roots = list(dict.fromkeys([*roots, ".", "src"]))
        self._bases = sorted({self._base(package) for package in self.packages})
        self.imported: set[str] = set()  # the top-level stems that some import reaches
        self.conflicts: set[str] = set()  # bound to something of ours on one branch, and to another's on the next
        self._busy: set[tuple[str, str]] = set()
        self.find = cache(self._find)

    def _base(self, stem: str) -> str:
        """The folder that must be on the import path for a module to be found."""
        return next(folder for folder in ancestors(stem) if folder not in self.packages)

    def dotted(self, stem: str) -> Iterator[str]:
        tops = (top for top in (stem, *ancestors(stem)) if top in self.imported)
        for base in dict.fromkeys([*map(folder_of, tops), self._base(stem)]):
            yield stem.removeprefix(f"{base}/").replace("/", ".")

    def portions(self, stem: str) -> list[str]:
        """A namespace package may have a folder under each root."""
        inner = (stem.removeprefix(f"{root}/") for root in self._roots if stem.startswith(f"{root}/"))
        same = min(inner, key=len, default=stem)
        others = (join(root, same) for root in self._roots if stem not in self._folders)
        return list(dict.fromkeys([stem, *(other for other in others if other in self.stems)]))

    def _child(self, stem: str, name: str) -> str | None:
        return next((child for folder in self.portions(stem) if (child := join(folder, name)) in self.stems), None)

    def _top(self, stem: str, name: str) -> Target:
        for base in (self._base(stem), *self._roots, *self._bases):
            found = join(base, name)
            is_plain = found in self._folders
            # Only a real module at a root hides the standard library's, and only a root has namespace packages.
            if found in self.stems and (all if is_standard(name) else any)((is_plain, base in self._roots)):
                self.imported.update(self.portions(found))
                return Target("module", "module", found)
        return Target("foreign", "foreign", name)

    def _find(self, stem: str, path: tuple[str, ...]) -> Target:
        """What a path means in the module at `stem`."""
        if len(path) == 1:
            if path[0] == HERE:
                return Target("module", "module", stem)
            if path[0].startswith("."):
                above = [self._folders[stem], *ancestors(self._folders[stem])]
                return Target("module", "module", above[min(len(path[0]), len(above)) - 1])
            return self._top(stem, path[0])
        owner = self.find(stem, path[:-1])
        if owner.meaning == "module":
            return self._inside(owner.place, path[-1], bare=path[:-1] == (HERE,))
        return Target("foreign", "foreign", owner.place) if owner.meaning == "foreign" else _UNKNOWN

    def module(self, stem: str, path: tuple[str, ...]) -> list[str]:
        """The stems along the module part of a `from` import, for as long as they are ours."""
        first = self.find(stem, path[:1])
        stems = [first.place] if first.meaning == "module" else []
        for name in path[1:] if stems else ():
            if not (child := self._child(stems[-1], name)):
                break
            stems.append(child)
        return stems

    def _imported(self, stem: str, path: tuple[str, ...]) -> Target:
        """In `from a.b import c`, `b` is a module even if `a` binds that name to something else."""
        stems = self.module(stem, path[:-1]) if path[1:] else []
        return self._inside(stems[-1], path[-1]) if stems and len(stems) == len(path) - 1 else self.find(stem, path)

    def _inside(self, stem: str, name: str, bare: bool = False) -> Target:
        found = []
        if (stem, name) not in self._busy:
            self._busy.add((stem, name))
            for binding in dict.fromkeys(binding._replace(since=0) for binding in self._bindings[stem].get(name, ())):
                target = self._imported(stem, binding.path) if binding.path else Target("global", "ours")
                is_ours = binding.role == "alias" and target.meaning != "foreign"
                found.append(target._replace(space="global") if is_ours else target)
            starred = (self._imported(stem, (*star, name)) for star in self._stars[stem] if not found)
            found += [target for target in starred if target.meaning != "unknown" and target.space != "foreign"][:1]
            self._busy.remove((stem, name))
        if len({target.space == "foreign" for target in found}) > 1:
            self.conflicts.add(name)
        if found:
            return max(found, key=lambda target: (target.space == "foreign", target.meaning == "module"))
        if (child := self._child(stem, name)) and (not bare or stem in self.packages):
            return Target("module", "module", child)
        if bare:
            return Target("foreign", "foreign", "builtins")
        return Target("global", "unknown") if stem in self._folders else _UNKNOWN  # a module may make names on demand
