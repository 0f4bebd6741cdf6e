"""Rewrites the source of a Python file with a twin's new names, and leaves every other byte as it is."""

import re
from collections.abc import Iterator
from functools import cache, partial
from posixpath import commonpath
from typing import NamedTuple

from taskmine.core.tree import ancestors, folder_of
from taskmine.perturb.analysis.codebase import PythonFile
from taskmine.perturb.outline.records import FromImport, TextSpan
from taskmine.perturb.renamed_paths import PathRenamer
from taskmine.perturb.renaming_plan import RenamingPlan, RenamingPlanner
from taskmine.tasks.twins.text import TextRenamer

# A parameter that a docstring documents: `:param int size:`, `:type size:`, `*size*`, or an indented `size (int):`.
_DOCUMENTED_PARAMETER = re.compile(r"(?m)(?P<before>:param +(?:\S+ +)?|:type +|[`*]|^ +)(?P<name>\w+)(?=[:`*]| [(:])")


class _Replacement(NamedTuple):
    """The text that takes the place of a range of a file's bytes."""

    start: int
    end: int
    text: str


class ChangedText(NamedTuple):
    """A string, docstring or comment that a renaming changes, with its text before and after."""

    span: TextSpan
    old: str
    new: str


class SourceRenamer:
    """Renames the identifiers, imports, strings and comments in Python files."""

    def __init__(
        self,
        planner: RenamingPlanner,
        plan: RenamingPlan,
        paths: PathRenamer,
        text: TextRenamer,
        settings_text: TextRenamer,
    ) -> None:
        """Prepare to apply `plan` to the Python files that `planner` analysed.

        `settings_text` renames the strings and comments of `setup.py`, and `text` renames those of every other file.
        """
        self._code = planner.code
        self._occurrences = planner.occurrences
        self._plan = plan
        self._paths = paths
        self._settings_text = settings_text
        self._rename_string = cache(text.string)
        self._rename_prose = cache(text.prose)

    def rename(self, source: PythonFile, data: bytes) -> bytes:
        """Return the twin's version of a Python file whose contents are `data`."""
        replacements = set(self._rename_identifiers(source))
        for change in self.changed_texts(source, data):
            replacements.add(_Replacement(change.span.start, change.span.end, change.new))
        for statement in source.outline.from_imports:
            module = self._new_module_of_import(source, statement)
            if module is not None:
                replacements.add(_Replacement(statement.start, statement.end, module))

        pieces = []
        position = 0
        for start, end, text in sorted(replacements):
            pieces.append(data[position:start])
            pieces.append(text.encode(errors="surrogateescape"))
            position = end
        pieces.append(data[position:])
        return b"".join(pieces)

    def _rename_identifiers(self, source: PythonFile) -> Iterator[_Replacement]:
        """Yield the byte range and the new spelling of each identifier in `source` that is renamed."""
        renaming = self._plan.renaming
        for (space, name), starts in self._occurrences.by_file[source].items():
            new = name
            if name in renaming.packages:
                new = renaming.packages[name]
            elif space:
                new = renaming.names[space].get(name, name)
            if new != name:
                length = len(name.encode())
                for start in starts:
                    yield _Replacement(start, start + length, new)

    def changed_texts(self, source: PythonFile, data: bytes) -> Iterator[ChangedText]:
        """Yield each string, docstring and comment that the renaming changes in `source`, whose contents are `data`."""
        for span in source.outline.texts:
            old = data[span.start : span.end].decode(errors="surrogateescape")
            if source.path.endswith("setup.py"):
                new = self._settings_text.string(old)
            elif span.kind == "string":
                new = self._rename_string(old)
            else:
                new = self._rename_prose(old)
            if span.documents:
                new = _DOCUMENTED_PARAMETER.sub(partial(self._rename_documented_parameter, span.documents), new)
            if new != old and not self._plan.concessions.keeps_string(source.path, old):
                yield ChangedText(span, old, new)

    def _rename_documented_parameter(self, function: str, mention: re.Match[str]) -> str:
        """Return the new text for `mention`, a match such as `:param size` in the docstring of `function`.

        The text changes only for a parameter of `function` that is never passed by keyword. Such a parameter is renamed
        like a local variable, so its new name may not apply to other functions.
        """
        name = mention["name"]
        is_parameter = any(name in known.parameters for known in self._code.functions.get(function, ()))
        if is_parameter and self._occurrences.keywords.is_positional(function, name):
            return mention["before"] + self._plan.renaming.names["local"][name]
        return mention[0]

    def _new_module_of_import(self, source: PythonFile, statement: FromImport) -> str | None:
        """Return the text that replaces `MODULE` in a `from MODULE import ...` statement of the file `source`.

        A relative import stays relative. Returns None if the module is from outside the repository.
        """
        stems = self._code.modules.modules_along(source.stem, statement.path)
        if not stems:
            return None
        new_path = self._paths.rename
        target = new_path(stems[-1])
        unresolved = statement.path[len(stems) :]
        if not statement.path[0].startswith("."):
            import_root = new_path(ancestors(stems[-1])[len(stems) - 1])
            return ".".join([*_parts_below(import_root, target), *unresolved])

        own_folder = folder_of(new_path(source.path))
        start_folder = new_path(stems[0])
        if source.stem in self._plan.moved_modules:
            # The target may have moved into the same sub-package, and then the import need not leave it.
            shared_folder = commonpath([own_folder, target])
            if shared_folder:
                start_folder = shared_folder
        dots = "." * (1 + len(_parts_below(start_folder, own_folder)))
        return dots + ".".join([*_parts_below(start_folder, target), *unresolved])


def _parts_below(folder: str, path: str) -> list[str]:
    """Return the parts of `path` that come after `folder`: `a` and `a/b/c` give `["b", "c"]`."""
    if path == folder:
        return []
    return path.removeprefix(f"{folder}/").split("/")
