"""Matches keyword arguments to the parameters that they fill, so that both are renamed or neither is."""

from functools import cache
from typing import NamedTuple

from taskmine.perturb.analysis.class_hierarchy import ClassHierarchy
from taskmine.perturb.analysis.codebase import Codebase, PythonFile
from taskmine.perturb.analysis.module_index import ResolvedName
from taskmine.perturb.analysis.name_spaces import RenamingConstraints, SpaceResolver
from taskmine.perturb.analysis.vocabulary import LibraryNames
from taskmine.perturb.outline.records import KeywordArgument
from taskmine.tasks.twins.record import Space


class _AcceptedKeywords(NamedTuple):
    """The keywords that the repository's functions or classes of one name are known to accept."""

    parameters: set[str]
    fields: set[str]  # a class may take its fields as keywords, as a dataclass does


class KeywordResolver:
    """Decides how each keyword argument is renamed, and so learns which parameters are never passed by name."""

    def __init__(
        self, code: Codebase, classes: ClassHierarchy, libraries: LibraryNames, constraints: RenamingConstraints
    ) -> None:
        self._code = code
        self._classes = classes
        self._libraries = libraries
        self._constraints = constraints
        self._references = SpaceResolver(code, libraries, constraints)
        self._accepted_keywords = cache(self._find_accepted_keywords)
        self._indirect_callees = set[str]().union(*(source.outline.indirect_callees for source in code.python_files))
        # Each function, with a parameter that some call passes to it by name.
        self._passed_by_name: set[tuple[str, str]] = set()
        # The keywords that may reach any function, because their callee has no name or does not declare them.
        self._passed_to_anything: set[str] = set()
        # For each file: the space of each of its keyword arguments, in order, or None if it is a library's.
        self.spaces = {
            source: [self._space_of(source, argument) for argument in source.outline.keyword_arguments]
            for source in code.python_files
        }

    def is_positional(self, function: str, parameter: str) -> bool:
        """Return whether no call can pass a parameter by name, which makes it a local variable like any other."""
        if parameter in self._passed_to_anything or (function, parameter) in self._passed_by_name:
            return False
        if self._libraries.takes_parameter(function, parameter):
            return False
        if not self._may_be_called_indirectly(function):
            return True
        # Keywords may then come from a dictionary, a decorator's options, or a call that goes by another name.
        code = self._code
        is_registered = any(known.registering_decorators for known in code.functions.get(function, ()))
        return not (is_registered or parameter in code.names_in_strings or parameter in code.keywords_passed)

    def _may_be_called_indirectly(self, function: str) -> bool:
        """Return whether a function may have calls that do not spell its name, as a lambda or `__init__` does."""
        if not function or function.startswith("__"):
            return True
        return function in self._indirect_callees or function in self._code.names_in_strings

    def _space_of(self, source: PythonFile, argument: KeywordArgument) -> Space | None:
        """Return whether a keyword argument is renamed as a "keyword" or a "member", or None if a library takes it."""
        callee = _callee_name(argument)
        target = self._resolve_callee(source, argument)
        is_surely_internal = target is not None and target.value == "internal"
        library_declares_it = not is_surely_internal and self._libraries.takes_parameter(callee, argument.name)
        if not self._is_call_to_library(callee, target):
            return self._space_in_internal_call(callee, argument.name, library_declares_it)
        if not library_declares_it:
            self._freeze_as_data(argument.name)
        return None

    def _resolve_callee(self, source: PythonFile, argument: KeywordArgument) -> ResolvedName | None:
        """Return what a call's callee is, or None if the code does not show it."""
        target = self._code.resolve(source, argument.callee)
        if not argument.callee or not target:
            return None
        if target.space == "external" and self._references.space_of(source, argument.callee):
            # It is reached through a framework's object, but may be one of the repository's methods.
            return None
        return target

    def _is_call_to_library(self, callee: str, target: ResolvedName | None) -> bool:
        """Return whether a callee is a library's. If it cannot be resolved, its name alone decides."""
        if target:
            return target.value == "external"
        is_defined_here = callee in self._code.functions or callee in self._classes.by_name
        return not is_defined_here and callee in self._libraries.callable_names

    def _freeze_as_data(self, keyword: str) -> None:
        """Freeze the names in a keyword that a library takes as data, as in `dict(size=1)` or `filter(size__gt=1)`."""
        for part in keyword.split("__"):
            self._constraints.freeze(part, "keyword", "member")
        if keyword.isupper():
            self._constraints.freeze(keyword, "global")

    def _space_in_internal_call(self, callee: str, keyword: str, may_reach_library: bool) -> Space:
        """Return "keyword" or "member" for a keyword passed to the repository's own code, and note any constraints."""
        accepted = self._accepted_keywords(callee)
        if callee and keyword in accepted.parameters:
            self._passed_by_name.add((callee, keyword))
        else:
            self._passed_to_anything.add(keyword)
        if keyword not in accepted.parameters:
            # The callee takes it as a field or through `**kwargs`, so it may become an attribute.
            self._constraints.tie(keyword, "keyword", "member")
            is_own_field = not self._classes.extends_library(callee) and keyword in accepted.fields
            if keyword in self._libraries.parameter_names and not is_own_field:
                may_reach_library = True
        if may_reach_library or "__" in keyword:
            self._constraints.freeze(keyword, "keyword", "member")
            for part in keyword.split("__"):
                self._constraints.freeze(part, "member")
        return "keyword" if keyword in self._code.defined["keyword"] else "member"

    def _find_accepted_keywords(self, callee: str) -> _AcceptedKeywords:
        """Return the parameters of the repository's functions and constructors of a name, and its classes' fields."""
        classes = self._classes.ancestry(callee).classes
        functions = list(self._code.functions.get(callee, ()))
        for constructor in ("__init__", "__new__"):
            functions += [method for method in self._code.functions.get(constructor, ()) if method.owner in classes]
        return _AcceptedKeywords(
            parameters=set[str]().union(*(function.parameters for function in functions)),
            fields=set[str]().union(*(definition.fields for definition in classes)),
        )


def _callee_name(argument: KeywordArgument) -> str:
    """Return the name of what a keyword is passed to, or "" if it has none. In a class, `cls(...)` is that class."""
    name = argument.callee.name if argument.callee else ""
    if argument.enclosing_class and name in ("cls", "__init__", "__new__", "__class__"):
        return argument.enclosing_class.name
    return name
