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
    """Return the texts that may mention the cause of a mismatch, likeliest first.

    They are the last line of the error, the whole error, the first failing test's source, and that test's whole file.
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
    """Return the old spellings of all renamed names but the packages', in the order in which to try freezing them.

    Names that an earlier clue mentions come first. Among equals, `solution_names` come last.
    """
    new_names = {}
    for names in renderer.plan.renaming.names.values():
        new_names.update({old: new for old, new in names.items() if old != new})
    words_in_clues = [set(re.findall(r"\w+", clue.lower())) for clue in clues]

    def first_clue(name: str) -> int:
        """Return the index of the first clue that has a name's old or new spelling, or one past the last clue."""
        for index, words in enumerate(words_in_clues):
            if name.lower() in words or new_names[name].lower() in words:
                return index
        return len(clues)

    suspects = new_names.keys() - planner.packages.keys()
    return sorted(suspects, key=lambda name: (first_clue(name), name in solution_names, name))


def rank_strings(planner: RenamingPlanner, renderer: TwinRenderer, clues: list[str]) -> list[str]:
    """Return a concession that keeps each string that the renderer changes, in the order in which to try them.

    Strings that an earlier clue mentions come first, then those in tests, and then the shorter ones.
    """
    ranks = {}
    for source in planner.code.python_files:
        for change in renderer.changed_texts(source):
            absent_from_clues = [change.old not in clue and change.new not in clue for clue in clues]
            ranks[keep_string(source.path, change.old)] = (absent_from_clues, not source.is_test, len(change.old))
    return sorted(ranks, key=lambda concession: (ranks[concession], concession))
