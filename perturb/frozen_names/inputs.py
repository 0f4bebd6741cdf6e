"""Defines what the rules in this package share. Each rule finds names that must not be renamed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from taskmine.perturb.analysis.class_hierarchy import ClassHierarchy
from taskmine.perturb.analysis.codebase import Codebase, NameKey
from taskmine.perturb.analysis.occurrences import Occurrences
from taskmine.perturb.analysis.other_files import NamesInOtherFiles, find_names_in_other_files
from taskmine.perturb.analysis.vocabulary import Vocabulary
from taskmine.tasks.twins.record import Space


@dataclass
class RuleInputs:
    """The facts about a repository and its libraries that are used to decide which names must not be renamed."""

    code: Codebase
    classes: ClassHierarchy
    occurrences: Occurrences
    vocabulary: Vocabulary

    @cached_property
    def other_files(self) -> NamesInOtherFiles:
        """Return the words in the repository's templates and data files that may be names."""
        return find_names_in_other_files(self.code.files)

    @cached_property
    def globals_used_as_attributes(self) -> set[str]:
        """Return the top-level names that the code may read as attributes of a module object.

        For example, after `configure(settings)`, the code `options.DEBUG` may read the global `DEBUG` of `settings.py`.
        """
        names: set[str] = set()
        for source in self.code.python_files:
            if source.stem in self.code.modules_as_values:
                names.update(source.outline.bindings)
        return names & self.occurrences.constraints.untyped_attributes


def in_spaces(names: Iterable[str], *spaces: Space) -> Iterator[NameKey]:
    """Yield `(space, name)` for every combination of `names` and `spaces`.

    A space is a way in which a name is used, such as "member" for an attribute or "local" for a local variable.
    """
    for name in names:
        for space in spaces:
            yield space, name
