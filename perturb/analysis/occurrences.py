"""Lists where each of a repository's names occurs in its Python files."""

from collections import defaultdict

from taskmine.perturb.analysis.class_hierarchy import ClassHierarchy
from taskmine.perturb.analysis.codebase import Codebase, PythonFile
from taskmine.perturb.analysis.keyword_arguments import KeywordResolver
from taskmine.perturb.analysis.name_spaces import RenamingConstraints, SpaceResolver
from taskmine.perturb.analysis.vocabulary import LibraryNames
from taskmine.tasks.twins.record import Space

# The byte offsets of a file's identifiers, by space and name. The space is None where the name is not the repository's.
NamePositions = dict[tuple[Space | None, str], list[int]]


class Occurrences:
    """The position of every identifier in a repository's Python files, grouped by file, kind of name and spelling.

    `by_file` holds the positions. `constraints` holds the names that were found to be unsafe to rename, or that must be
    renamed together.
    """

    def __init__(self, code: Codebase, classes: ClassHierarchy, libraries: LibraryNames) -> None:
        self.constraints = RenamingConstraints()
        self.keywords = KeywordResolver(code, classes, libraries, self.constraints)
        self._references = SpaceResolver(code, libraries, self.constraints)
        self.by_file = {source: self._find_positions(source) for source in code.python_files}

    def _find_positions(self, source: PythonFile) -> NamePositions:
        """Return a dict that maps each kind and name, such as `("local", "size")`, to its byte offsets in `source`.

        The kind is None for an identifier that is not one of the repository's own names.
        """
        positions: NamePositions = defaultdict(list)
        for reference, starts in source.outline.references.items():
            space = self._references.space_of(source, reference)
            if space == "keyword" and self.keywords.is_positional(reference.function, reference.name):
                space = "local"
            positions[space, reference.name] += starts
        for argument, space in zip(source.outline.keyword_arguments, self.keywords.spaces[source], strict=True):
            positions[space, argument.name].append(argument.start)
        return positions
