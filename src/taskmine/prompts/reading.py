"""Helpers that read and parse the files that a fix changes, as they were before the fix and after it."""

from collections.abc import Iterator
from dataclasses import dataclass

from taskmine.core.tree import File, Tree
from taskmine.languages.code import read_code
from taskmine.languages.parsed import ParsedCode
from taskmine.languages.run_records import file_of
from taskmine.tasks.changes.change import Change


@dataclass(frozen=True)
class ParsedEdit:
    """The parsed code of one source file, before and after a fix. A missing file is parsed as an empty one."""

    path: str
    old: ParsedCode
    new: ParsedCode


def parsed_edits(change: Change) -> Iterator[ParsedEdit]:
    """Yield each changed source file that is code in a language which we can parse."""
    for path in change.source_paths:
        old = read_code(path, change.start.get(path))
        new = read_code(path, change.fix.get(path))
        if old and new:
            yield ParsedEdit(path, old, new)


def old_source_text(change: Change) -> str:
    """Return the text that the changed source files had before the fix, joined into one string."""
    return "\n".join(change.start[path].text() for path in change.source_paths if path in change.start)


def added_lines(old: File | None, new: File | None) -> list[str]:
    """Return the lines of `new` that are nowhere in `old`, so that a moved or reindented line is not counted.

    Blank lines are left out, and a missing or binary `new` has no lines.
    """
    if new is None or b"\0" in new.read()[:8000]:
        return []
    old_lines = {line.strip() for line in old.text().splitlines()} if old else set()
    return [line for line in new.text().splitlines() if line.strip() and line.strip() not in old_lines]


def source_of_test(change: Change, tree: Tree, test: str) -> str:
    """Return the source code of the function that defines the test with the id `test`, or "" if it is not found.

    The function is read from `tree`, which is either `change.start` or `change.fix`.
    """
    definition = change.definition(tree, test)
    if not definition:
        return ""
    return tree[file_of(test)].read()[definition.start : definition.end].decode(errors="replace")
