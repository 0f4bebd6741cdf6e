"""Finds the names that code builds at run time, as in `getattr(self, f"visit_{kind}")`.

Such a name must not be renamed, because it is not written out in full where it is used.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from inflection import underscore

from taskmine.perturb.analysis.codebase import Codebase, NameKey
from taskmine.perturb.analysis.data_strings import name_pattern
from taskmine.perturb.frozen_names.inputs import RuleInputs, in_spaces

# Code that looks names up at run time, such as `getattr(` or `__dict__`.
_LOOKS_UP_NAMES = re.compile(rb"\b((get|set|has)attr|dir|globals|vars|getmembers)\(|__dict__")
# A renamed test still fits these patterns, so they freeze nothing.
_TEST_PATTERNS = {"test_{}", "{}_test"}


class _ComputedName(NamedTuple):
    """A name that fits a pattern, such as `visit_call` for `visit_{}`, and the part that fills the gap, `call`."""

    name: str
    variable_part: str


def computed_names(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the names that must not be renamed because the repository or a library may build them at run time.

    For example, `f"visit_{kind}"` protects the method `visit_call`. The attribute `call` and the class `Call` are
    protected too, because either may supply the value of `kind`.
    """
    # The variable part often comes from a class's name: `visit_order_line` handles `OrderLine`.
    class_by_form = {}
    for name in inputs.classes.by_name:
        for form in (name, name.lower(), underscore(name)):
            class_by_form[form] = name

    for name, variable_part in [*_computed_by_repository(inputs.code), *_computed_by_libraries(inputs)]:
        yield from in_spaces([name, variable_part], "member")
        yield "global", name
        if variable_part in class_by_form:
            yield "global", class_by_form[variable_part]


def _computed_by_repository(code: Codebase) -> Iterator[_ComputedName]:
    """Yield the attributes and functions whose names the repository may build, as `visit_call` from `f"visit_{x}"`.

    Only format strings in files that look names up at run time, with `getattr` or the like, are considered.
    """
    strings: set[str] = set()
    for source in code.python_files:
        if source.contains(_LOOKS_UP_NAMES):
            strings |= source.outline.data_strings
    candidates = code.defined["member"] | code.functions.keys()
    for pattern in {name_pattern(string) for string in strings}:
        if pattern:
            yield from _names_fitting(pattern, candidates)
    # `f"_{key}"` would fit every private name, so it counts only for the keys that some string spells.
    if "_{}" in strings:
        for key in code.names_in_strings:
            yield _ComputedName(f"_{key}", key)


def _computed_by_libraries(inputs: RuleInputs) -> Iterator[_ComputedName]:
    """Yield the class members whose names a library's base class may build at run time.

    For example, a Django form looks up a method `clean_size` for its field `size`.
    """
    subclass_members: set[str] = set()
    fields: set[str] = set()
    for name, definitions in inputs.classes.by_name.items():
        for definition in definitions:
            fields |= definition.outline.fields
            if inputs.classes.extends_library(name):
                subclass_members |= definition.outline.members

    for pattern in inputs.vocabulary.libraries.name_patterns - _TEST_PATTERNS:
        for computed in _names_fitting(pattern, subclass_members):
            # Libraries have many patterns, so a match counts only if the pattern has "visit" in it, or if a field or
            # something like a class's name fills the gap.
            if "visit" in pattern or computed.variable_part in fields or not computed.variable_part.islower():
                yield computed


def _names_fitting(pattern: str, names: Iterable[str]) -> Iterator[_ComputedName]:
    """Yield each of `names` that fits a pattern such as `visit_{}`, together with the text that fills the `{}`."""
    prefix, _, suffix = pattern.partition("{}")
    for name in names:
        if name.startswith(prefix) and name.endswith(suffix):
            yield _ComputedName(name, name[len(prefix) : len(name) - len(suffix)])
