"""Finding files in a task's starting code that already contain its fix or a hidden test."""

from collections.abc import Sequence

from taskmine.core.tree import Tree
from taskmine.languages.run_records import file_of
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.evidence import RedTest

_BACKUP_SUFFIXES = (".patch", ".diff", ".orig", ".bak", ".rej", "~")


def find_copies(change: Change, snapshot: Tree, fix_lines: list[str], red_tests: Sequence[RedTest]) -> list[str]:
    """Return the paths in `snapshot`, a task's starting code, that already contain the fix or a hidden test.

    A file is a copy if it equals a changed file as that file is after the fix. A file is also a copy if it contains all
    of `fix_lines`, or a whole test from `red_tests` (the fail_to_pass tests). Lines are searched for only in backups,
    in patches and in files with the same extension as a changed file.
    """
    changed_paths = [path for path in (*change.source_paths, *change.touched_modules) if path in change.fix]
    new_versions = set()
    for path in changed_paths:
        if path in change.start and change.start[path] != change.fix[path]:
            new_versions.add(change.fix[path].oid)
    searched_suffixes = (*{path[path.rfind(".") :] for path in changed_paths}, *_BACKUP_SUFFIXES)
    original_paths = {*changed_paths, *(file_of(red.test) for red in red_tests)}
    line_groups = _line_groups(fix_lines, red_tests)

    copies = []
    for path, file in snapshot.items():
        is_identical = file.oid in new_versions and bool(file.read().strip())
        is_searched = path.endswith(searched_suffixes) and path not in original_paths
        if is_identical or (is_searched and _holds_a_whole_group(file.read(), line_groups)):
            copies.append(path)
    return copies


def _line_groups(fix_lines: list[str], red_tests: Sequence[RedTest]) -> list[list[bytes]]:
    """Return the groups of lines to search for: `fix_lines`, and the code of each fail_to_pass test in `red_tests`.

    Each group starts with its longest line, which is probably the rarest. A very short fix is left out, since any file
    could contain it by chance.
    """
    groups = []
    # Another file could hold one or two short lines by chance.
    if len(fix_lines) > 2 or sum(len(line) for line in fix_lines) > 100:
        groups.append(fix_lines)
    for red in red_tests:
        if red.code:
            groups.append([line.strip() for line in red.code.splitlines() if line.strip()])
    return [[line.encode() for line in sorted(group, key=len, reverse=True)] for group in groups]


def _holds_a_whole_group(data: bytes, line_groups: list[list[bytes]]) -> bool:
    """Return whether `data` contains all the lines of at least one list in `line_groups`."""
    return any(all(line in data for line in group) for group in line_groups)
