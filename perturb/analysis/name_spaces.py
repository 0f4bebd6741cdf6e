"""Decides whether each identifier is renamed as a local, keyword, member, global or module, which is its space."""

from dataclasses import dataclass, field

from taskmine.perturb.analysis.codebase import Codebase, NameKey, PythonFile
from taskmine.perturb.analysis.module_index import ResolvedName
from taskmine.perturb.analysis.vocabulary import LibraryNames, is_standard_library
from taskmine.perturb.outline.records import THIS_MODULE, NameReference
from taskmine.tasks.twins.record import Space


@dataclass
class RenamingConstraints:
    """The limits on a renaming that arise where the code does not show which definition an identifier means."""

    # The names that must not change.
    frozen: set[NameKey] = field(default_factory=set)
    # Pairs of names that are renamed together or not at all.
    ties: set[tuple[NameKey, NameKey]] = field(default_factory=set)
    # The attributes used on objects of unknown type, which may be the repository's or a library's.
    untyped_attributes: set[str] = field(default_factory=set)

    def freeze(self, name: str, *spaces: Space) -> None:
        """Forbid renaming a name in some kinds of use, such as "keyword" and "member"."""
        self.frozen.update((space, name) for space in spaces)

    def tie(self, name: str, first: Space, second: Space) -> None:
        """Require a name to be renamed in both of two kinds of use, such as "global" and "member", or in neither."""
        self.ties.add(((first, name), (second, name)))


class SpaceResolver:
    """Decides which kind of name each identifier is, and restricts the renaming wherever it has to guess."""

    def __init__(self, code: Codebase, libraries: LibraryNames, constraints: RenamingConstraints) -> None:
        self._code = code
        self._libraries = libraries
        self._constraints = constraints

    def space_of(self, source: PythonFile, reference: NameReference) -> Space | None:
        """Return which kind of name a reference is renamed as, or None if it is not one of the repository's names."""
        kind = reference.kind
        if kind in ("local", "keyword", "member"):
            return kind
        if kind == "exempt":
            return None
        if kind == "self_attribute":
            return "member"
        if kind == "fixture":
            return self._space_of_fixture(reference.name)
        target = self._code.resolve(source, reference)
        if not target or target.space == "attribute":
            return self._space_of_untyped_attribute(reference.name)
        if target.space == "external":
            return self._space_of_external(source, reference, target)
        return target.space

    def _space_of_fixture(self, name: str) -> Space | None:
        """Return "global" or "member" for a fixture that the repository defines, and None for any other fixture."""
        # The fixture may be a function or a method, and the parameter must follow either.
        self._constraints.tie(name, "global", "member")
        if name not in self._code.fixtures:
            return None
        if name in self._code.defined["global"]:
            return "global"
        if name in self._code.defined["member"]:
            return "member"
        return None

    def _space_of_untyped_attribute(self, name: str) -> Space:
        """Guess whether an attribute of an object of unknown type is an instance's member, a global or a module."""
        self._constraints.untyped_attributes.add(name)
        defined = self._code.defined
        in_modules: list[Space] = [space for space in ("global", "module") if name in defined[space]]
        if not in_modules or name in self._libraries.members:
            return "member"
        if name not in defined["member"]:
            return in_modules[0]
        if name[0].isupper():
            # The object may still be one of the repository's modules.
            for space in in_modules:
                self._constraints.tie(name, "member", space)
        return "member"

    def _space_of_external(self, source: PythonFile, reference: NameReference, target: ResolvedName) -> Space | None:
        """Return "member" if a name reached through a library's object may be the repository's, and otherwise None."""
        name = reference.name
        path = reference.path
        if len(path) < 3:
            return None
        if name.isupper() or name in source.outline.assigned_attributes:
            # This may be one of the repository's settings read through its framework, as in `settings.PAGE_SIZE`.
            self._constraints.freeze(name, "global", "member")
        if path[0] != THIS_MODULE or is_standard_library(target.module):
            return None
        # A framework's object may stand for one of the repository's, or hold one, as Flask's `g` does.
        if name not in self._libraries.globals:
            self._constraints.untyped_attributes.add(name)
            return "member"
        if len(path) > 3:
            self._constraints.freeze(name, "member")
        return None
