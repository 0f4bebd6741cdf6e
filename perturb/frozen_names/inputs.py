"""What every rule for frozen names is given, and a shorthand for what a rule yields."""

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
    """All that is known of a repository's names and of its libraries' names, for deciding which must not change."""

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
        """Return the globals that code may reach as `thing.name`, because their module is passed around."""
        names: set[str] = set()
        for source in self.code.python_files:
            if source.stem in self.code.modules_as_values:
                names.update(source.outline.bindings)
        return names & self.occurrences.constraints.untyped_attributes


def in_spaces(names: Iterable[str], *spaces: Space) -> Iterator[NameKey]:
    """Yield each name paired with each kind of use, as in `("member", "size")` and `("keyword", "size")`."""
    for name in names:
        for space in spaces:
            yield space, name
