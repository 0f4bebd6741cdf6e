"""Ranks the renamed names and strings by how likely each is to have broken a twin's test."""

import re
from collections.abc import Collection

from taskmine.core.tree import Tree
from taskmine.languages.python import testcode
from taskmine.languages.run_records import file_of
from taskmine.perturb.concessions import keep_string
from taskmine.perturb.renaming_plan import RenamingPlanner
from taskmine.perturb.twin_prover import TwinMismatch
from taskmine.perturb.twin_renderer import TwinRenderer


def collect_clues(mismatch: TwinMismatch, fix: Tree) -> list[str]:
    """Return four texts that may mention the name which broke a twin's test, the most telling first.

    They are the last line of the error output, the whole output, the source of the first test in `mismatch`, and that
    test's whole file. The last two are read from `fix`, the original task's files after the fix.
    """
    test = mismatch.tests[0]
    file = fix[file_of(test)]
    definition = testcode.definitions(file).get(testcode.test_name(test))
    test_source = ""
    if definition:
        test_source = file.read()[definition.start : definition.end].decode(errors="replace")
    last_line = mismatch.output.strip().rpartition("\n")[2]
    return [last_line, mismatch.output, test_source, file.text()]


def rank_names(
    planner: RenamingPlanner, renderer: TwinRenderer, clues: list[str], solution_names: Collection[str]
) -> list[str]:
    """Rank the renamed names by how likely each is to have broken a test, likeliest first.

    The result holds the old spellings. `clues` are texts such as the error message, the most useful first. A name ranks
    higher if an earlier clue mentions the name. In a tie, `solution_names` come last. The project's package names are
    left out, because packages are always renamed.
    """
    new_names = {}
    for names in renderer.plan.renaming.names.values():
        new_names.update({old: new for old, new in names.items() if old != new})
    words_in_clues = [set(re.findall(r"\w+", clue.lower())) for clue in clues]

    def first_clue(name: str) -> int:
        """Return the index of the first text in `clues` that has `name` or its new spelling, or else `len(clues)`."""
        for index, words in enumerate(words_in_clues):
            if name.lower() in words or new_names[name].lower() in words:
                return index
        return len(clues)

    suspects = new_names.keys() - planner.packages.keys()
    return sorted(suspects, key=lambda name: (first_clue(name), name in solution_names, name))


def rank_strings(planner: RenamingPlanner, renderer: TwinRenderer, clues: list[str]) -> list[str]:
    """Rank the changed strings and comments by how likely each is to have broken a test, likeliest first.

    Each result is a line `keep PATH TEXT`, which tells the renaming to leave that text alone. `clues` are texts such as
    the error message, the most useful first. A string ranks higher if an earlier clue contains the string. Ties go to
    strings in test files, and then to shorter strings.
    """
    ranks = {}
    for source in planner.code.python_files:
        for change in renderer.changed_texts(source):
            absent_from_clues = [change.old not in clue and change.new not in clue for clue in clues]
            ranks[keep_string(source.path, change.old)] = (absent_from_clues, not source.is_test, len(change.old))
    return sorted(ranks, key=lambda concession: (ranks[concession], concession))
