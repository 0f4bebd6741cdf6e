"""Finds which classes a repository's classes inherit from. Classes that share a name are treated as one."""

from dataclasses import dataclass, field
from typing import NamedTuple

from taskmine.perturb.analysis.codebase import Codebase, PythonFile
from taskmine.perturb.outline.records import ClassOutline, NameReference

# Inheriting from these modules' classes gives a class's attributes no further meaning.
_PLAIN_BASES = {"builtins", "abc", "typing", "typing_extensions", "collections"}


class DefinedClass(NamedTuple):
    """A class, and the file that defines it."""

    source: PythonFile
    outline: ClassOutline


@dataclass
class Ancestry:
    """A class and everything that it inherits from, inside and outside the repository.

    If several of the repository's classes have the same name, one Ancestry covers them all.
    """

    # The classes of that name, and their ancestors in the repository.
    classes: set[ClassOutline] = field(default_factory=set)
    # The ancestors from outside the repository. Each is given as its top-level module, such as `django`. `TypedDict`,
    # `NamedTuple` and bases that are made at run time are given by their own names.
    external_bases: set[str] = field(default_factory=set)


class ClassHierarchy:
    """A repository's classes by name, and their ancestors inside and outside the repository."""

    def __init__(self, code: Codebase) -> None:
        self._code = code
        self._ancestries: dict[str, Ancestry] = {}
        self.by_name: dict[str, list[DefinedClass]] = {}
        for source in code.python_files:
            for outline in source.outline.classes:
                self.by_name.setdefault(outline.name, []).append(DefinedClass(source, outline))

    def ancestry(self, name: str) -> Ancestry:
        """Return the repository's classes called `name`, and all that they inherit from.

        The result is empty if no class has that name.
        """
        if name in self._ancestries:
            return self._ancestries[name]
        ancestry = Ancestry()
        # It is stored before it is filled, because names can inherit from each other in a circle.
        self._ancestries[name] = ancestry
        for source, outline in self.by_name.get(name, ()):
            ancestry.classes.add(outline)
            for base in outline.bases:
                self._add_base(ancestry, source, base)
        return ancestry

    def _add_base(self, ancestry: Ancestry, source: PythonFile, base: NameReference) -> None:
        """Add the base class `base`, as it is named in the file `source`, and all its ancestors to `ancestry`."""
        target = self._code.resolve(source, base)
        if target and target.value == "external":
            # Unlike the rest of `typing`, these two turn a class's fields into data.
            is_record = base.name in ("TypedDict", "NamedTuple")
            ancestry.external_bases.add(base.name if is_record else target.module)
        elif base.name not in self.by_name:
            # The base is made at run time, as by SQLAlchemy's `declarative_base()`.
            ancestry.external_bases.add(base.name)
        else:
            inherited = self.ancestry(base.name)
            ancestry.classes |= inherited.classes
            ancestry.external_bases |= inherited.external_bases

    def extends_library(self, name: str) -> bool:
        """Return whether a class called `name` inherits, directly or not, from a class outside the repository.

        Builtins and most bases from `abc`, `typing` and `collections` do not count, because those bases give the
        class's members no special meaning.
        """
        return not self.ancestry(name).external_bases <= _PLAIN_BASES
