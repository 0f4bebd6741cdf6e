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
        """Require that two kinds of use of `name` are renamed together or not at all.

        `first` and `second` are the kinds, such as "global" and "member" (an attribute or method).
        """
        self.ties.add(((first, name), (second, name)))


class SpaceResolver:
    """Decides whether each identifier is a local variable, a parameter, an attribute, a global or a module.

    A wrong guess could break the code. So when the resolver is unsure, it records in `constraints` which names must
    stay unchanged or must change together.
    """

    def __init__(self, code: Codebase, libraries: LibraryNames, constraints: RenamingConstraints) -> None:
        self._code = code
        self._libraries = libraries
        self._constraints = constraints

    def space_of(self, source: PythonFile, reference: NameReference) -> Space | None:
        """Return what kind of name `reference` is in the file `source`, such as "local", "member" or "global".

        Returns None for a name that must not be renamed, such as a library's name. The call may also record, in
        `self._constraints`, names that must stay unchanged or must change together.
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
        """Return how the repository defines the pytest fixture `name`: "global" (a function) or "member" (a method).

        Returns None if the repository has no such fixture. Also records that all globals, methods and attributes called
        `name` must be renamed together.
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
        """Guess the kind of `name` in `x.name`, where the type of `x` is unknown.

        The guess is usually "member" (an attribute). It can be "global" or "module", because `x` may be a module.

        The call adds `name` to `self._constraints.untyped_attributes`. If a capitalised `name` is both an attribute and
        a global or module, the call may also require that they are renamed together.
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
        """Decide how to rename a name that is reached through a library. `target` identifies the library.

        Usually returns None, which means do not rename. Returns "member" for an attribute that the repository may have
        put on a library's object, such as `user` in Flask's `g.user`.

        The call may also forbid renaming the name elsewhere. For example, Django's `settings.PAGE_SIZE` may read the
        repository's own `PAGE_SIZE`, so that constant must keep its name.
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
