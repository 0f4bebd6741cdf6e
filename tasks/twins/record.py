"""`twin.json`: how a twin differs from its original. It lies beside the snapshot, never in it."""

from typing import Literal

from taskmine.core.documents import FrozenModel, Record

# One spelling always gets one new spelling, but it may be safe to rename as a variable and not as an attribute.
Space = Literal["local", "keyword", "member", "global", "module"]
WEAK_BELOW = 0.2  # of the solution's statements


class Renaming(FrozenModel):
    names: dict[Space, dict[str, str]]  # all that the repository defines; a frozen name maps to itself
    modules: dict[str, str]  # by dotted path
    packages: dict[str, str]  # the names that are replaced wherever they stand as a word
    unquoted: tuple[str, ...] = ()  # renamed in code, but left alone inside strings


class Share(FrozenModel):
    changed: int
    of: int

    def __str__(self) -> str:
        return f"{self.changed} of {self.of}"


class Measures(FrozenModel):
    names: Share  # that the repository defines
    source_names: Share  # the same, without its tests
    occurrences: Share
    solution_lines: Share  # of code
    solution_statements: Share  # the same, without signatures and imports
    packages: dict[str, str]
    leftovers: int  # of the old package names, in the snapshot and the prompt
    modules_regrouped: int

    @property
    def weak(self) -> bool:
        """A remembered solution could be used nearly as it is, so the lack of a gap would prove nothing."""
        share = self.solution_statements if self.solution_statements.of else self.solution_lines
        return share.changed < max(WEAK_BELOW * share.of, 1)


class Twin(Record):
    seed: int
    original_files: str  # a digest
    weak: bool
    measures: Measures
    repairs: tuple[str, ...] = ()
    renaming: Renaming
    paths: dict[str, str]  # the files that moved
    tests: dict[str, str]
