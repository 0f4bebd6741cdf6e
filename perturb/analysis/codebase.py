"""Reads the code before and after a fix as one body of code, so that one renaming suits both.

A module is known by its stem: its file's path without the suffix or, for a package, its folder.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from taskmine.core.tree import LINK, File, Tree, ancestors
from taskmine.perturb.analysis.data_strings import names_in_data
from taskmine.perturb.analysis.module_index import ModuleIndex, ResolvedName, last_part, stem_of
from taskmine.perturb.outline.reader import read_outline
from taskmine.perturb.outline.records import THIS_MODULE, FileOutline, FunctionOutline, NameReference
from taskmine.tasks.twins.record import Space

# A name paired with the way that it is used, such as `("member", "size")` for an attribute `size`. All the occurrences
# of one such pair are renamed together, or not at all.
NameKey = tuple[Space, str]


@dataclass(frozen=True, eq=False)
class PythonFile:
    """One Python file, as it is before or after the fix, with its outline (the names that it defines and uses)."""

    path: str
    file: File
    is_test: bool
    outline: FileOutline
    stem: str  # the path without its suffix or, for an `__init__.py`, its folder

    def contains(self, pattern: re.Pattern[bytes]) -> bool:
        """Return whether a pattern is found anywhere in the file's source."""
        return bool(pattern.search(self.file.read()))


def is_python(path: str, file: File) -> bool:
    """Return whether a file is Python source or a stub, and not a link."""
    return path.endswith((".py", ".pyi")) and file.mode != LINK


def _is_after_dot(reference: NameReference) -> bool:
    """Return whether `reference` is reached through a global or an import, as `b` is in `a.b` or `from a import b`.

    For example, `b` in `a.b` does not count if `a` is a local variable.
    """
    return reference.path[:-1] not in ((), (THIS_MODULE,))


class Codebase:
    """A repository's files, and the names in its Python code.

    One Codebase can combine several versions of the repository, such as before and after a fix.
    """

    def __init__(self, trees: Sequence[Tree], import_roots: Sequence[str], is_test: Callable[[str], bool]) -> None:
        files = [(path, tree[path]) for tree in trees for path in sorted(tree)]
        # A path comes more than once if the trees have different contents there.
        self.files = list(dict.fromkeys(files))
        self.python_files = [
            PythonFile(path, file, is_test(path), read_outline(file, is_test(path)), stem_of(path))
            for path, file in self.files
            if is_python(path, file)
        ]
        self.modules = ModuleIndex([(source.path, source.outline) for source in self.python_files], import_roots)
        # The stems of the modules that a `from` import leads to or through.
        self._modules_imported_from: set[str] = set()
        # The stems of the modules that code holds in a variable, as after `import shop`.
        self.modules_bound_to_names: set[str] = set()
        # The top-level modules imported from outside the repository: by test files under True, by others under False.
        self.external_imports: dict[bool, set[str]] = {True: set(), False: set()}
        for source in self.python_files:
            self._follow_imports(source)

    def resolve(self, source: PythonFile, reference: NameReference | None) -> ResolvedName | None:
        """Return what `reference`, a name used in the file `source`, refers to once imports are followed.

        Returns None if `reference` is None. Also returns None unless the name starts with a global or an import, so a
        local variable gives None.
        """
        if not reference or not reference.path:
            return None
        return self.modules.resolve(source.stem, reference.path)

    def _follow_imports(self, source: PythonFile) -> None:
        """Record which modules the file `source` imports or refers to.

        Libraries go into `external_imports`. A module of the repository goes into `modules_bound_to_names` for `import
        shop`, and into `_modules_imported_from` for `from shop import load`.
        """
        for reference in source.outline.references:
            target = self.resolve(source, reference)
            if target and target.value == "module":
                self.modules_bound_to_names.add(target.module)
            elif target and target.value == "external":
                self.external_imports[source.is_test].add(target.module)
        for statement in source.outline.from_imports:
            self._modules_imported_from.update(self.modules.modules_along(source.stem, statement.path))
            top = self.modules.resolve(source.stem, statement.path[:1])
            if top.value == "external":
                self.external_imports[source.is_test].add(top.module)

    @cached_property
    def external_modules(self) -> set[str]:
        """Return the top-level modules from outside the repository that any of its files imports."""
        return self.external_imports[True] | self.external_imports[False]

    @cached_property
    def modules_as_values(self) -> set[str]:
        """Return the modules that the code passes around as objects, as in `configure(settings)`.

        A module of the repository is given as its path without a suffix, and a library as its top-level name.
        """
        modules = set()
        for source in self.python_files:
            for value in source.outline.values:
                target = self.resolve(source, value)
                if target and (target.value == "module" or target.module == value.name):
                    modules.add(target.module)
        return modules

    @cached_property
    def renamable_modules(self) -> set[str]:
        """Return the paths, without a suffix, of the modules and packages that may be renamed.

        These are the `test_*` modules, the modules that something imports, and the packages above imported modules. A
        module that nothing imports may be found by its name in some way that the code does not show.
        """
        stems = set()
        for imported in self._modules_imported_from | self.modules_bound_to_names:
            for stem in self.modules.portions(imported):
                stems.add(stem)
                stems.update(self.modules.packages.intersection(ancestors(stem)))
        for source in self.python_files:
            if source.is_test and last_part(source.stem).startswith("test_"):
                stems.add(source.stem)
        return stems - {"."}

    def names_defined_in(self, source: PythonFile) -> Iterator[NameKey]:
        """Yield each name that the file `source` defines, paired with its kind, as in `("global", "load")`.

        The kinds are "module", "global", "member" (an attribute or method), "keyword" (a parameter) and "local". A
        parameter is yielded as a "local" too.
        """
        outline = source.outline
        if source.stem in self.modules.packages or source.stem in self.renamable_modules:
            yield "module", last_part(source.stem)
        for name, bindings in outline.bindings.items():
            for binding in bindings:
                if binding.role == "import":
                    continue
                if not binding.path or self.modules.resolve(source.stem, binding.path).value != "external":
                    yield "global", name
        for name in outline.assigned_attributes.union(*(definition.members for definition in outline.classes)):
            yield "member", name
        for reference in outline.references:
            # A parameter is also a local, because it is renamed as one if no call can pass it by keyword.
            if reference.kind in ("local", "keyword"):
                yield "local", reference.name
            if reference.kind == "keyword":
                yield "keyword", reference.name

    @cached_property
    def defined(self) -> dict[Space, set[str]]:
        """Return a dict of all the names that the repository defines, keyed by kind, such as "local" or "global"."""
        names: dict[Space, set[str]] = {space: set() for space in get_args(Space)}
        for source in self.python_files:
            for space, name in self.names_defined_in(source):
                names[space].add(name)
        names["module"].update(last_part(stem) for stem in self.renamable_modules)
        return names

    @cached_property
    def spellings(self) -> set[str]:
        """Return every identifier that the code uses, whoever defines it, and every part of a module's path."""
        names = set(self.keywords_passed)
        for source in self.python_files:
            names.update(reference.name for reference in source.outline.references)
        for stem in self.modules.stems:
            names.update(stem.split("/"))
        return names

    @cached_property
    def keywords_passed(self) -> set[str]:
        """Return the name of every keyword argument that some call passes."""
        names: set[str] = set()
        for source in self.python_files:
            names.update(argument.name for argument in source.outline.keyword_arguments)
        return names

    @cached_property
    def data_strings(self) -> set[str]:
        """Return the strings in the code, other than docstrings and references to names, such as quoted types.

        `{}` stands for a computed part, so `f"visit_{kind}"` gives `visit_{}`. The set also has the names of some
        functions and classes that tests define, because a test may expect those names in its output.
        """
        return set[str]().union(*(source.outline.data_strings for source in self.python_files))

    @cached_property
    def names_in_strings(self) -> set[str]:
        """Return the names that the code's strings may stand for, such as `dry_run` for `"--dry-run"`.

        A path such as `"shop.orders.load"` into the repository does not count, because such paths are renamed with the
        code.
        """
        module_prefixes = tuple(f"{last_part(stem)}." for stem in self.modules.imported)
        names: set[str] = set()
        for value in self.data_strings:
            if not value.startswith(module_prefixes):
                names.update(names_in_data(value))
        return names

    @cached_property
    def imported_names(self) -> set[str]:
        """Return the top-level names that one of the repository's modules takes from another."""
        names = set()
        for source in self.python_files:
            for reference in source.outline.references:
                if _is_after_dot(reference) and self.modules.resolve(source.stem, reference.path).space == "global":
                    names.add(reference.name)
        return names

    @cached_property
    def variables(self) -> set[str]:
        """Return the identifiers that appear without a dot before them, such as the `order` of `order.size`."""
        names = set()
        for source in self.python_files:
            for reference in source.outline.references:
                if reference.kind not in ("self_attribute", "attribute") and not _is_after_dot(reference):
                    names.add(reference.name)
        return names

    @cached_property
    def fixtures(self) -> set[str]:
        """Return the names of the pytest fixtures that the repository defines."""
        return set[str]().union(*(source.outline.fixtures for source in self.python_files))

    @cached_property
    def functions(self) -> dict[str, list[FunctionOutline]]:
        """Return the repository's functions and methods by name. Tests, fixtures and pytest's hooks are left out."""
        by_name = defaultdict(list)
        for source in self.python_files:
            for function in source.outline.functions:
                by_name[function.name].append(function)
        return dict(by_name)
