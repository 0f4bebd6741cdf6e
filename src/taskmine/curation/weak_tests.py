"""Finding the parts of a fix that its tests do not need, by grading the fix with one hunk left out at a time."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from taskmine.core.tree import File, Tree
from taskmine.prompts.evidence import source_statements
from taskmine.tasks.grader import Grader
from taskmine.tasks.records.task import StoredTask

_MAX_HUNKS = 6


@dataclass(frozen=True)
class PartialFix:
    """A task's solution with one hunk undone."""

    hunk: str  # Where that hunk is in the solution, such as "calc.py:6-10".
    tree: Tree


def sample_partial_fixes(stored: StoredTask, source_paths: Sequence[str]) -> list[PartialFix]:
    """Return up to six versions of a task's solution, each with a different hunk of the fix undone.

    The hunks come from the files in `source_paths`, and are spread evenly over the fix.
    """
    fixes = list(_partial_fixes(stored.start, stored.solution or {}, source_paths))
    if len(fixes) <= _MAX_HUNKS:
        return fixes
    return [fixes[number * len(fixes) // _MAX_HUNKS] for number in range(_MAX_HUNKS)]


def still_passes(grader: Grader, fix: PartialFix) -> bool:
    """Return whether a solution with one hunk undone still passes the task's tests.

    The fail_to_pass tests are run by themselves first, since most such solutions already fail those.
    """
    quick_grade, _ = grader.grade_once(fix.tree, with_pass_to_pass=False)
    if not quick_grade.passed:
        return False
    full_grade, _ = grader.grade_once(fix.tree)
    return bool(full_grade.passed)


def _partial_fixes(start: Tree, solution: Tree, source_paths: Sequence[str]) -> Iterator[PartialFix]:
    """Yield a version of `solution` for each hunk of the fix, with that one hunk changed back to what `start` has.

    Only the files in `source_paths` are considered. A hunk is skipped if it changes only comments, imports or
    signatures.
    """
    for path in source_paths:
        if path not in solution:
            continue
        fixed_file = solution[path]
        old_lines = start[path].read().splitlines(keepends=True) if path in start else []
        new_lines = fixed_file.read().splitlines(keepends=True)
        for hunk in difflib.SequenceMatcher(None, old_lines, new_lines).get_grouped_opcodes(1):
            _, old_start, _, new_start, _ = hunk[0]
            _, _, old_end, _, new_end = hunk[-1]
            lines = new_lines[:new_start] + old_lines[old_start:old_end] + new_lines[new_end:]
            partial_file = File.of(b"".join(lines), fixed_file.mode)
            if source_statements(path, partial_file) != source_statements(path, fixed_file):
                yield PartialFix(f"{path}:{new_start + 1}-{new_end}", {**solution, path: partial_file})
