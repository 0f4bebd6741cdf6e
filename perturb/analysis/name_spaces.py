"""Decides what kind of name each identifier is, so that all the uses of one definition are renamed together.

The kinds are called spaces. They are "local" (a local variable), "keyword" (a parameter), "member" (an attribute or
method), "global" (a top-level name) and "module".
"""

from dataclasses import dataclass, field

from taskmine.perturb.analysis.codebase import Codebase, NameKey, PythonFile
from taskmine.perturb.analysis.module_index import ResolvedName
from taskmine.perturb.analysis.vocabulary import LibraryNames, is_standard_library
from taskmine.perturb.outline.records import THIS_MODULE, NameReference
from taskmine.tasks.twins.record import Space


@dataclass
class RenamingConstraints:
    """The names that must not be renamed, or must be renamed together, because the code is ambiguous about them.

    For example, `x.size` could mean any of several definitions if the type of `x` is not known.
    """

    # The names that must not change.
    frozen: set[NameKey] = field(default_factory=set)
    # Pairs of names that are renamed together or not at all.
    ties: set[tuple[NameKey, NameKey]] = field(default_factory=set)
    # The attributes used on objects of unknown type, which may be the repository's or a library's.
    untyped_attributes: set[str] = field(default_factory=set)

    def freeze(self, name: str, *spaces: Space) -> None:
        """Forbid renaming `name` where it is used in any of `spaces`, such as "keyword" (a parameter) or "global"."""
        self.frozen.update((space, name) for space in spaces)

    def tie(self, name: str, first: Space, second: Space) -> None:
        """Require that `name` is renamed in both of two kinds of use, or in neither.

        `first` and `second` are the kinds, such as "global" and "member" (an attribute or method).
        """
        self.ties.add(((first, name), (second, name)))


class SpaceResolver:
    """Decides whether each identifier is a local variable, a parameter, an attribute, a global or a module.

    Where it has to guess, it adds limits on the renaming to `constraints`.
    """

    def __init__(self, code: Codebase, libraries: LibraryNames, constraints: RenamingConstraints) -> None:
        self._code = code
        self._libraries = libraries
        self._constraints = constraints

    def space_of(self, source: PythonFile, reference: NameReference) -> Space | None:
        """Return what kind of name `reference` is in the file `source`, such as "local", "member" or "global".

        Returns None if it is not to be renamed, as a library's name is not. A guess may add limits on the renaming to
        `self._constraints`.
        """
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
        """Return "global" if the pytest fixture `name` is a function in the repository, or "member" if it is a method.

        Returns None for any other fixture. It also requires globals and members of that name to be renamed together.
        """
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
        """Guess whether the `name` in `x.name` is a "member", a "global" or a "module".

        The type of `x` is not known. The name is a global or a module if `x` is one of the repository's modules. The
        name is added to `untyped_attributes` in `self._constraints`. A capitalised name that could be either kind must
        be renamed in both or in neither.
        """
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
        """Return "member" if an attribute of a library's object may be defined by the repository, and otherwise None.

        An example is the `user` of Flask's `g.user`. `target` says which library the object comes from. This may also
        forbid renaming the name, as it does for the `PAGE_SIZE` of `settings.PAGE_SIZE`.
        """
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
