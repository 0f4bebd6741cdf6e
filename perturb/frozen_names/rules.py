"""Runs all the rules that find names which cannot safely be renamed, and combines their results."""

from collections.abc import Callable, Iterator

from taskmine.perturb.analysis.codebase import NameKey
from taskmine.perturb.frozen_names import computed_names, conventions, library_names, names_as_data
from taskmine.perturb.frozen_names.inputs import RuleInputs

_RULES: tuple[Callable[[RuleInputs], Iterator[NameKey]], ...] = (
    conventions.conventional_names,
    conventions.mangled_names,
    conventions.modules_behind_unresolved_imports,
    conventions.discovered_modules,
    names_as_data.names_in_strings,
    names_as_data.visible_class_names,
    names_as_data.names_in_other_files,
    computed_names.computed_names,
    library_names.library_attributes,
    library_names.members_used_by_libraries,
    library_names.globals_used_by_frameworks,
    library_names.runner_hooks,
    library_names.overridden_parameters,
    library_names.registered_functions,
)


def find_frozen_names(inputs: RuleInputs) -> set[NameKey]:
    """Return the names that cannot safely be renamed, each with its kind of use, as in `("member", "size")`.

    Some names can only be renamed together. If one such name must stay, the result includes its partners too.
    """
    frozen = set(inputs.occurrences.constraints.frozen)
    for rule in _RULES:
        frozen.update(rule(inputs))

    ties = _find_ties(inputs)
    while True:
        size_before = len(frozen)
        for tie in ties:
            if not frozen.isdisjoint(tie):
                frozen.update(tie)
        if len(frozen) == size_before:
            return frozen


def _find_ties(inputs: RuleInputs) -> list[tuple[NameKey, NameKey]]:
    """Return the pairs of the repository's names that must be renamed together or not at all."""
    defined = inputs.code.defined
    ties = list(inputs.occurrences.constraints.ties)
    for name in defined["module"]:
        # A package often binds a module's name to a function from that module: `from .load import load`.
        ties.append((("module", name), ("global", name)))
    for name in inputs.globals_used_as_attributes:
        ties.append((("member", name), ("global", name)))
    return [tie for tie in ties if all(name in defined[space] for space, name in tie)]
