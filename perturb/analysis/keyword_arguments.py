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
    """The keywords that a call such as `Order(...)` is known to accept.

    If several of the repository's functions and classes are named `Order`, their keywords are combined.
    """

    parameters: set[str]
    fields: set[str]  # a class may take its fields as keywords, as a dataclass does


class KeywordResolver:
    """Decides whether each keyword argument in a repository is renamed as a parameter, as an attribute, or not at all.

    The resolver also learns which parameters are never passed by keyword. Names that must stay, or must change
    together, are added to `constraints`.
    """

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
        # A (function, parameter) pair for each parameter that some call passes by keyword.
        self._passed_by_name: set[tuple[str, str]] = set()
        # The keywords that may reach any function, because their callee has no name or does not declare them.
        self._passed_to_anything: set[str] = set()
        # For each file, how each of its keyword arguments is renamed, in order: as a "keyword", as a "member", or not
        # at all (None) because a library receives it.
        self.spaces = {
            source: [self._space_of(source, argument) for argument in source.outline.keyword_arguments]
            for source in code.python_files
        }

    def is_positional(self, function: str, parameter: str) -> bool:
        """Return whether no call can pass `parameter` by keyword to the functions named `function`.

        Such a parameter can be renamed like any other local variable.
        """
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
        """Return whether the function named `function` may receive keywords that no call of that name spells out.

        This is true for a lambda (an empty name) and for a method such as `__init__`. It is also true for a function
        that is passed around, decorated, named in a string, or called with `**`.
        """
        if not function or function.startswith("__"):
            return True
        return function in self._indirect_callees or function in self._code.names_in_strings

    def _space_of(self, source: PythonFile, argument: KeywordArgument) -> Space | None:
        """Return how a keyword argument is renamed: as a parameter ("keyword") or as an attribute ("member").

        Returns None if the argument is passed to a library, and so is not renamed. May also record, in
        `self._constraints`, names that must stay or must change together.
        """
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
        """Return the function or class that `argument` is passed to, or None if the code does not show what it is."""
        target = self._code.resolve(source, argument.callee)
        if not argument.callee or not target:
            return None
        if target.space == "external" and self._references.space_of(source, argument.callee):
            # It is reached through a framework's object, but may be one of the repository's methods.
            return None
        return target

    def _is_call_to_library(self, callee: str, target: ResolvedName | None) -> bool:
        """Return whether the function or class named `callee` belongs to a library, rather than to the repository.

        `target` is the definition of `callee`, or None if the definition was not found. With None, the answer is True
        only if a library defines the name and the repository does not.
        """
        if target:
            return target.value == "external"
        is_defined_here = callee in self._code.functions or callee in self._classes.by_name
        return not is_defined_here and callee in self._libraries.callable_names

    def _freeze_as_data(self, keyword: str) -> None:
        """Forbid renaming `keyword`, because a library treats the keyword as data, as in `dict(size=1)`.

        Parameters and attributes with that name must stay. For `filter(size__gt=1)`, both `size` and `gt` must stay. An
        upper-case keyword also protects globals with that name.
        """
        for part in keyword.split("__"):
            self._constraints.freeze(part, "keyword", "member")
        if keyword.isupper():
            self._constraints.freeze(keyword, "global")

    def _space_in_internal_call(self, callee: str, keyword: str, may_reach_library: bool) -> Space:
        """Return which kind of name `keyword` is in the call `callee(keyword=...)`: "keyword" or "member".

        "keyword" means that the repository has a parameter of that name, and "member" means an attribute.

        This also records the call, and marks `keyword` as unsafe to rename if a library may receive it.
        `may_reach_library` is true if the caller already knows that one may.
        """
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
        """Return the keyword arguments that the repository's functions and classes named `callee` accept.

        For a class, these are its constructor's parameters and its fields, including those that it inherits.
        """
        classes = self._classes.ancestry(callee).classes
        functions = list(self._code.functions.get(callee, ()))
        for constructor in ("__init__", "__new__"):
            functions += [method for method in self._code.functions.get(constructor, ()) if method.owner in classes]
        return _AcceptedKeywords(
            parameters=set[str]().union(*(function.parameters for function in functions)),
            fields=set[str]().union(*(definition.fields for definition in classes)),
        )


def _callee_name(argument: KeywordArgument) -> str:
    """Return the name of the function or class that `argument` is passed to, or "" if that has no name.

    Inside a class, a call of `cls`, `__init__`, `__new__` or `__class__` gives the name of that class.
    """
    name = argument.callee.name if argument.callee else ""
    if argument.enclosing_class and name in ("cls", "__init__", "__new__", "__class__"):
        return argument.enclosing_class.name
    return name
