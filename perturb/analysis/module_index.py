"""Finds where an import or a dotted name leads among a repository's modules.

A module is known by its stem: its file's path without the suffix or, for a package, its folder.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from taskmine.core.tree import ancestors, folder_of, join
from taskmine.perturb.analysis.vocabulary import is_standard_library
from taskmine.perturb.outline.records import THIS_MODULE, FileOutline, NameBinding, NamePath


class ResolvedName(NamedTuple):
    """What a dotted name such as `shop.orders.load` refers to, once imports have been followed.

    `space` describes the last name itself, and `value` describes the object that the name holds. After `import shop as
    s`, the name `s` is a "global" that holds a "module". An "internal" object is defined in the repository, and an
    "external" one is defined elsewhere.
    """

    space: Literal["module", "global", "attribute", "external"]  # what the last name of the path is
    value: Literal["module", "internal", "external", "unknown"]  # what that name stands for
    module: str = ""  # the stem of the repository's module, or the name of the external top-level module


_UNKNOWN = ResolvedName("attribute", "unknown")


def _internal_module(stem: str) -> ResolvedName:
    return ResolvedName("module", "module", stem)


def _external(top_module: str) -> ResolvedName:
    return ResolvedName("external", "external", top_module)


def stem_of(path: str) -> str:
    """Return a Python file's path without the suffix. For an `__init__.py`, return the path of its folder."""
    stem = path.rpartition(".")[0]
    if last_part(stem) == "__init__":
        return folder_of(stem)
    return stem


def last_part(path: str) -> str:
    """Return what follows the last slash of a path: a file's name, or a module's own name."""
    return path.rpartition("/")[2]


class ModuleIndex:
    """A repository's modules and their top-level names, with a resolver that follows imports as Python would."""

    def __init__(self, outlines: Iterable[tuple[str, FileOutline]], import_roots: Sequence[str]) -> None:
        """Index Python files, each given as its path and its outline (the names that it defines and uses).

        A path may come twice, for two versions of a file. `import_roots` are the folders on Python's import path, to
        which `.` and `src` are always added.
        """
        self._bindings: defaultdict[str, defaultdict[str, list[NameBinding]]] = defaultdict(lambda: defaultdict(list))
        self._star_imports: defaultdict[str, list[NamePath]] = defaultdict(list)
        # For each module that has a file: the folder where its relative imports start.
        self._folders: dict[str, str] = {}
        for path, outline in outlines:
            stem = stem_of(path)
            self._folders[stem] = folder_of(path)
            self._star_imports[stem] += outline.star_imports
            for name, bindings in outline.bindings.items():
                self._bindings[stem][name] += bindings

        # The folders that have an `__init__.py`.
        self.packages = {stem for stem, folder in self._folders.items() if stem == folder} - {"."}
        # Every module, and every folder above a module.
        self.stems = set(self._folders).union(*map(ancestors, self._folders)) - {"."}
        # The top-level modules that some resolved import has reached.
        self.imported: set[str] = set()
        # Names bound both to the repository's code and to a library's, as by a fallback after a failed import.
        self.conflicting_names: set[str] = set()

        self._roots = list(dict.fromkeys([*import_roots, ".", "src"]))
        self._package_roots = sorted({self._root_of(package) for package in self.packages})
        # The modules and names that are being resolved, so that a circular import comes to an end.
        self._in_progress: set[tuple[str, str]] = set()
        self.resolve = cache(self._resolve)

    def _root_of(self, stem: str) -> str:
        """Return the nearest folder above the module path `stem` that is not a package, as `src` for `src/shop/orders`.

        That folder must be on the import path for the module to be found.
        """
        return next(folder for folder in ancestors(stem) if folder not in self.packages)

    def dotted_paths(self, stem: str) -> Iterator[str]:
        """Yield each dotted path by which a module can be imported, such as `shop.orders` for `src/shop/orders`."""
        roots = [folder_of(top) for top in (stem, *ancestors(stem)) if top in self.imported]
        for root in dict.fromkeys([*roots, self._root_of(stem)]):
            yield stem.removeprefix(f"{root}/").replace("/", ".")

    def portions(self, stem: str) -> list[str]:
        """Return every path that makes up the module or package at `stem`, a path without a suffix.

        Usually that is just `[stem]`. A namespace package (a folder with no `__init__.py`) may also have folders of the
        same name elsewhere on the import path, such as `src/shop` and `plugins/shop`.
        """
        if stem in self._folders:
            return [stem]
        relative_paths = [stem.removeprefix(f"{root}/") for root in self._roots if stem.startswith(f"{root}/")]
        relative = min(relative_paths, key=len, default=stem)
        others = [join(root, relative) for root in self._roots if join(root, relative) in self.stems]
        return list(dict.fromkeys([stem, *others]))

    def modules_along(self, stem: str, path: NamePath) -> list[str]:
        """Return the paths of the modules that a `from PATH import ...` statement passes through.

        `from a.b import c` gives `a` and `a/b`. `stem` is the path, without a suffix, of the module that holds the
        statement. The list stops before the first name that is not a module of the repository, so it is empty for an
        import from a library.
        """
        first = self.resolve(stem, path[:1])
        if first.value != "module":
            return []
        stems = [first.module]
        for name in path[1:]:
            child = self._submodule(stems[-1], name)
            if not child:
                break
            stems.append(child)
        return stems

    def _submodule(self, package: str, name: str) -> str | None:
        """Return the path, without a suffix, of the module `name` in the folder `package`, or None if it is absent."""
        for folder in self.portions(package):
            if join(folder, name) in self.stems:
                return join(folder, name)
        return None

    def _resolve(self, stem: str, path: NamePath) -> ResolvedName:
        """Return what the dotted name `path` refers to in the module whose path, without a suffix, is `stem`."""
        if len(path) == 1:
            return self._resolve_start(stem, path[0])
        owner = self.resolve(stem, path[:-1])
        if owner.value == "module":
            return self._resolve_in_module(owner.module, path[-1], is_variable=path[:-1] == (THIS_MODULE,))
        if owner.value == "external":
            return _external(owner.module)
        return _UNKNOWN

    def _resolve_start(self, stem: str, start: str) -> ResolvedName:
        """Return the module that `start`, the first part of a dotted name, refers to.

        `stem` is the path of the module that uses the name. `start` is a top-level module's name, the dots of a
        relative import, or THIS_MODULE (meaning `stem` itself). If the repository has the top-level module, its path is
        added to `self.imported`.
        """
        if start == THIS_MODULE:
            return _internal_module(stem)
        if start.startswith("."):
            folders = [self._folders[stem], *ancestors(self._folders[stem])]
            return _internal_module(folders[min(len(start), len(folders)) - 1])
        for root in (self._root_of(stem), *self._roots, *self._package_roots):
            if self._is_importable(root, start):
                self.imported.update(self.portions(join(root, start)))
                return _internal_module(join(root, start))
        return _external(start)

    def _is_importable(self, folder: str, name: str) -> bool:
        """Return whether `import name` can find one of the repository's modules directly inside `folder`."""
        stem = join(folder, name)
        if stem not in self.stems:
            return False
        has_file = stem in self._folders
        if is_standard_library(name):
            # Only a real module in an import root hides the standard library's.
            return has_file and folder in self._roots
        # Only an import root has namespace packages, which are folders with no `__init__.py`.
        return has_file or folder in self._roots

    def _resolve_import(self, stem: str, path: NamePath) -> ResolvedName:
        """Return what importing the dotted name `path` gives. `stem` is the importing file's path, without `.py`.

        For `from a.b import c`, `path` is `("a", "b", "c")`. In that import, `b` always means the submodule `a.b`, even
        if `a` also has a variable named `b`.
        """
        if len(path) > 1:
            stems = self.modules_along(stem, path[:-1])
            if len(stems) == len(path) - 1:
                return self._resolve_in_module(stems[-1], path[-1])
        return self.resolve(stem, path)

    def _resolve_in_module(self, stem: str, name: str, is_variable: bool = False) -> ResolvedName:
        """Return what the top-level `name` refers to in the module at the path `stem`.

        `is_variable` is True when the module itself uses `name`, and False for `module.name` or an import of `name`.
        With True, an undefined name counts as a builtin.

        If one definition of `name` is the repository's and another is a library's, the call adds `name` to
        `self.conflicting_names`.
        """
        meanings = []
        if (stem, name) not in self._in_progress:
            self._in_progress.add((stem, name))
            meanings = self._explicit_meanings(stem, name)
            if not meanings:
                meanings = self._star_import_meanings(stem, name)[:1]
            self._in_progress.remove((stem, name))
        if len({meaning.space == "external" for meaning in meanings}) > 1:
            self.conflicting_names.add(name)
        if meanings:
            return max(meanings, key=lambda meaning: (meaning.space == "external", meaning.value == "module"))

        submodule = self._submodule(stem, name)
        if submodule and (not is_variable or stem in self.packages):
            return _internal_module(submodule)
        if is_variable:
            return _external("builtins")
        if stem in self._folders:
            # A module may make names on demand, in its `__getattr__`.
            return ResolvedName("global", "unknown")
        return _UNKNOWN

    def _explicit_meanings(self, stem: str, name: str) -> list[ResolvedName]:
        """Return the possible meanings of `name` in the module at the path `stem`, one per definition or import.

        `import *` statements are not considered.
        """
        meanings = []
        for binding in dict.fromkeys(binding._replace(since=0) for binding in self._bindings[stem].get(name, ())):
            if not binding.path:
                meanings.append(ResolvedName("global", "internal"))
                continue
            imported = self._resolve_import(stem, binding.path)
            if binding.role == "alias" and imported.value != "external":
                imported = imported._replace(space="global")
            meanings.append(imported)
        return meanings

    def _star_import_meanings(self, stem: str, name: str) -> list[ResolvedName]:
        """Return what `name` may refer to through the `import *` statements of the module at the path `stem`.

        Only definitions inside the repository are returned.
        """
        imported = [self._resolve_import(stem, (*module, name)) for module in self._star_imports[stem]]
        return [meaning for meaning in imported if meaning.value != "unknown" and meaning.space != "external"]
