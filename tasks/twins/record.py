"""The contents of `twin.json`, which says how a twin (a renamed copy of a task) differs from its original.

The file lies beside the twin's snapshot, never in it, so that an agent cannot look up the original names.
"""

from typing import Literal

from taskmine.core.documents import FrozenModel, Record

# The ways in which a name can be used: as a local variable, as a parameter that may be passed by keyword, as an
# attribute or method, at the top level of a module, and as a module's name. Each of these is called a space. A name
# gets the same new name in every space, but it may be safe to rename in one space and not in another.
Space = Literal["local", "keyword", "member", "global", "module"]

# A twin is weak if less than this share of its solution's statements changed.
WEAK_BELOW = 0.2


class Renaming(FrozenModel):
    """The maps from a task's original names, modules and packages to their new names in a twin."""

    # Every name that the repository defines. A name that must not change maps to itself.
    names: dict[Space, dict[str, str]]
    # Modules and packages, by dotted path.
    modules: dict[str, str]
    # The package names that are replaced wherever they stand as a word.
    packages: dict[str, str]
    # Names that are renamed in code, but left alone inside strings.
    unquoted: tuple[str, ...] = ()


class ChangedShare(FrozenModel):
    """A count such as "12 of 40": how many names, lines or the like a twin changed, out of the total."""

    changed: int
    of: int

    def __str__(self) -> str:
        return f"{self.changed} of {self.of}"


class TwinMeasures(FrozenModel):
    """How much of the original task a twin changed."""

    names: ChangedShare  # of the names that the repository defines
    source_names: ChangedShare  # of the names that it defines outside its tests
    occurrences: ChangedShare  # of the places where its names are used
    solution_lines: ChangedShare  # of the solution's lines of code
    solution_statements: ChangedShare  # of those lines, without signatures and imports
    packages: dict[str, str]  # the new name of each main package
    leftovers: int  # how often an old package name still appears in the snapshot and the prompt
    modules_regrouped: int  # how many modules moved into a new sub-package

    @property
    def weak(self) -> bool:
        """Return whether a memorised answer to the original task would nearly solve the twin.

        That is so if the renaming changed less than 20% (`WEAK_BELOW`) of the solution's statements, or changed none.
        If the solution has only signatures and imports, those lines are counted instead. A model's success on a weak
        twin proves nothing.
        """
        share = self.solution_statements if self.solution_statements.of else self.solution_lines
        return share.changed < max(WEAK_BELOW * share.of, 1)


class Twin(Record):
    """The record of how one twin (a renamed copy of a task) was made from its original."""

    seed: int
    original_files: str  # a digest of the original's files, which shows when the twin is out of date
    weak: bool
    measures: TwinMeasures
    repairs: tuple[str, ...] = ()  # the parts of the renaming that were given up so that the tests pass
    renaming: Renaming
    paths: dict[str, str]  # the new path of each file that moved
    tests: dict[str, str]  # the twin's test id for each of the original's
