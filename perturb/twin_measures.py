"""Measures how much of a task its twin (a renamed copy) changed."""

import re
from collections import Counter
from collections.abc import Callable, Collection

from taskmine.core.tree import File, Tree
from taskmine.perturb.analysis.codebase import NameKey, PythonFile, is_python
from taskmine.perturb.analysis.other_files import is_binary
from taskmine.perturb.frozen_names.conventions import is_conventional
from taskmine.perturb.outline.reader import read_outline
from taskmine.perturb.renaming_plan import RenamingPlan, RenamingPlanner
from taskmine.prompts.evidence import source_statements
from taskmine.tasks.changes.change import Change
from taskmine.tasks.twins.record import ChangedShare, Renaming, TwinMeasures

# A function that returns the lines that count in a file, given its path. The file is None if it does not exist.
LineReader = Callable[[str, File | None], list[str]]


def measure_twin(
    planner: RenamingPlanner, plan: RenamingPlan, original: Change, twin: Change, twin_prompt: str
) -> TwinMeasures:
    """Measure how much a twin differs from its original task.

    The result counts the changed names, the changed lines of the solution, and the leftover mentions of old package
    names. `original` and `twin` each hold the code before and after the fix.
    """
    all_files = planner.code.python_files
    source_files = [source for source in all_files if original.classify(source.path) == "source"]
    uses = _count_uses(planner, all_files)
    return TwinMeasures(
        names=_share_of_names(uses, plan.renaming),
        source_names=_share_of_names(_count_uses(planner, source_files), plan.renaming),
        occurrences=_share_of_occurrences(uses, plan.renaming),
        solution_lines=_share_of_lines(original, twin, _code_lines),
        solution_statements=_share_of_lines(original, twin, source_statements),
        packages=planner.packages,
        leftovers=_count_leftovers(planner.packages, twin.start, twin_prompt),
        modules_regrouped=len(plan.moved_modules),
    )


def solution_lines(change: Change, read_lines: LineReader = source_statements) -> list[str]:
    """Return the source lines that a fix adds, without duplicates.

    If the fix adds no lines, the removed lines are returned instead. `read_lines` chooses which lines of a file count.
    By default, comments, imports and signatures do not.
    """
    before: Counter[str] = Counter()
    after: Counter[str] = Counter()
    for path in change.source_paths:
        before.update(read_lines(path, change.start.get(path)))
        after.update(read_lines(path, change.fix.get(path)))
    added = after - before
    if added:
        return list(added)
    return list(before - after)


def _code_lines(path: str, file: File | None) -> list[str]:
    """Return a file's lines without comments, docstrings, indentation and blank lines."""
    if not file or not is_python(path, file):
        return source_statements(path, file)
    data = bytearray(file.read())
    for span in sorted(read_outline(file, False).texts, reverse=True):
        if span.kind == "prose":
            del data[span.start : span.end]
    # The `#` of a comment and the quotes of a docstring are still there.
    lines = [line.strip(" \t#\"'") for line in data.decode(errors="replace").splitlines()]
    return [line for line in lines if line]


def _share_of_lines(original: Change, twin: Change, read_lines: LineReader) -> ChangedShare:
    """Return the share of the original solution's lines that do not appear in the twin's solution.

    `read_lines` chooses which lines of a file count.
    """
    lines = solution_lines(original, read_lines)
    changed = set(lines) - set(solution_lines(twin, read_lines))
    return ChangedShare(changed=len(changed), of=len(lines))


def _count_uses(planner: RenamingPlanner, sources: list[PythonFile]) -> dict[NameKey, int]:
    """Return a count of occurrences in the files `sources`, for each name that is defined in those files.

    Each key pairs a name with its kind, as in `("member", "size")`. Special names such as `self` and `__init__` are
    left out.
    """
    # A file that the fix changes comes twice, and only its later version is counted.
    latest = {source.path: source for source in sources}
    counts: Counter[object] = Counter()
    for source in latest.values():
        for key, starts in planner.occurrences.by_file[source].items():
            counts[key] += len(starts)
    uses = {}
    for source in sources:
        for space, name in planner.code.names_defined_in(source):
            if (counts[space, name] or space == "module") and not is_conventional(name):
                uses[space, name] = counts[space, name]
    return uses


def _share_of_names(uses: dict[NameKey, int], renaming: Renaming) -> ChangedShare:
    """Return how many of the names in `uses` are changed by `renaming`, and out of how many.

    A name counts as both changed and unchanged if, say, it changes as a local variable but stays as an attribute.
    """
    changed = {name for space, name in uses if renaming.names[space][name] != name}
    unchanged = {name for space, name in uses if renaming.names[space][name] == name}
    return ChangedShare(changed=len(changed), of=len(changed) + len(unchanged))


def _share_of_occurrences(uses: dict[NameKey, int], renaming: Renaming) -> ChangedShare:
    """Return the share of all name occurrences that `renaming` changes. `uses` counts each name's occurrences."""
    changed = sum(count for (space, name), count in uses.items() if renaming.names[space][name] != name)
    return ChangedShare(changed=changed, of=sum(uses.values()))


def _count_leftovers(old_packages: Collection[str], snapshot: Tree, prompt: str) -> int:
    """Return how often the names in `old_packages` still appear in a twin's prompt, paths and text files.

    Upper and lower case are treated alike.
    """
    if not old_packages:
        return 0
    # `Shop` and `my_shop` count as the name `shop`, but `workshop` does not.
    pattern = re.compile(rf"(?i)(?<![a-z0-9])({'|'.join(old_packages)})(?![a-z0-9])".encode())
    texts = [file.read() for file in snapshot.values()]
    texts.append(" ".join([prompt, *snapshot]).encode(errors="replace"))
    return sum(len(pattern.findall(text)) for text in texts if not is_binary(text))
