"""Repairs a twin whose renaming broke a test, by undoing as little of the renaming as possible."""

from collections.abc import Sequence
from dataclasses import replace

from taskmine.languages.run_records import file_of
from taskmine.perturb.bisection import find_minimal_cure
from taskmine.perturb.concessions import NO_MODULE_MOVES, SWAP_PACKAGE_RULE, freeze_name, keep_name_in_strings
from taskmine.perturb.renaming_plan import RenamingPlanner
from taskmine.perturb.suspects import collect_clues, rank_names, rank_strings
from taskmine.perturb.twin_prover import TwinMismatch, TwinProver
from taskmine.perturb.twin_renderer import TwinRenderer

MAX_RUNS = 150
# How often a test may differ in a full run, and yet not when it runs alone, before the task is refused.
_MAX_UNREPEATABLE = 2
# How many of the most suspect names are tried before the search tries leaving modules in their folders.
_NAMES_BEFORE_MOVES = 4


class NoTwin(Exception):
    """Raised when a task cannot have a twin (a renamed copy). The message tells the user why."""


class TwinRepair:
    """Searches for the parts of a renaming that must be undone for a twin's tests to behave as the original's do.

    Each such part is called a concession, and is a line such as `freeze size`. They accumulate in `concessions`.
    """

    def __init__(
        self, planner: RenamingPlanner, prover: TwinProver, solution_names: set[str], remembered: Sequence[str]
    ) -> None:
        """Prepare a search for the parts of a renaming that break a twin's tests.

        `remembered` lists the parts that were undone in earlier twins of this repository. The search starts with those
        parts already undone.

        `solution_names` are the names in the task's solution. The search prefers to keep those names renamed, because a
        twin is only useful if its solution differs from the original's.
        """
        self._planner = planner
        self._prover = prover
        self._solution_names = solution_names
        self._unrepeatable = 0
        self.concessions = list(remembered)

    def run(self) -> TwinRenderer:
        """Test the twin, and undo parts of its renaming until all its tests behave as the original's do.

        Returns the renderer, which produces the repaired twin's files. The parts that were undone are added to
        `self.concessions`. Raises NoTwin if no repair is found.
        """
        renderer = self._renderer()
        mismatch = self._prover.prove(renderer)
        while mismatch:
            was_repaired = self._repair_first_test(renderer, mismatch)
            renderer = self._renderer()
            others = replace(mismatch, tests=mismatch.tests[1:])
            mismatch = None
            if was_repaired and others.tests:
                # The other tests may have other causes, and running only them is quicker than a whole proof.
                mismatch = self._prover.recheck(renderer, others)
            if not mismatch:
                mismatch = self._prover.prove(renderer)
        return renderer

    def _renderer(self, extra: Sequence[str] = ()) -> TwinRenderer:
        """Return a renderer for the twin. `self.concessions` and `extra` list the parts of the renaming to skip."""
        return TwinRenderer(self._planner, self._planner.plan([*self.concessions, *extra]))

    def _repair_first_test(self, renderer: TwinRenderer, mismatch: TwinMismatch) -> bool:
        """Find the parts of the renaming that break the first test in `mismatch`, and add them to `self.concessions`.

        Returns True if parts were added. Returns False if the test behaves correctly when it runs alone.

        Raises NoTwin if no repair is found, or if the test fails even in the original task after the fix. Also raises
        NoTwin if tests have too often misbehaved only in the company of other tests.
        """
        test = mismatch.tests[0]
        if mismatch.on_fix:
            original_runs = self._prover.runs.original_runs([file_of(test)], on_fix=True)
            if not any(test in run.passed for run in original_runs):
                raise NoTwin(f"{test} does not pass on the original either; run `taskmine check --again`.")
        alone = self._prover.recheck(renderer, replace(mismatch, tests=[test]))
        if alone:
            self.concessions += self._find_concessions(renderer, alone)
            return True
        self._unrepeatable += 1
        if self._unrepeatable > _MAX_UNREPEATABLE:
            raise NoTwin(f"{mismatch.summary}, but only among other tests, so it depends on their order or on luck.")
        return False

    def _find_concessions(self, renderer: TwinRenderer, mismatch: TwinMismatch) -> list[str]:
        """Return the parts of the renaming to undo so that the tests in `mismatch` behave like the original's.

        The list may be incomplete. A later call then finds the rest.

        Raises NoTwin if the search needs too many test runs, or if undoing everything possible does not help. The
        project's own package can never get its old name back.
        """
        found = self._search(renderer, mismatch, assumed=[])
        if found:
            return found
        if SWAP_PACKAGE_RULE not in self.concessions:
            if self._cures(mismatch, [SWAP_PACKAGE_RULE]):
                return [SWAP_PACKAGE_RULE]
            found = self._search(renderer, mismatch, assumed=[SWAP_PACKAGE_RULE])
            if found:
                return found

        message = f"With nothing but the package renamed, {mismatch.summary}."
        dependants = self._planner.installed_dependants()
        if dependants:
            message += f" The installed `{dependants[0]}` imports it by its old name."
        raise NoTwin(message)

    def _search(self, renderer: TwinRenderer, mismatch: TwinMismatch, assumed: list[str]) -> list[str] | None:
        """Find which renames to undo so that the twin's tests in `mismatch` work. Return None if nothing helps.

        The first search gives names and modules back their old spelling. If even undoing all of those fails, a second
        search restores the old text of string literals, and only those literals are returned.

        `assumed` lists the repairs that were found earlier. They apply to every trial, and are part of the result.
        """
        clues = collect_clues(mismatch, self._prover.runs.fix)
        names = rank_names(self._planner, renderer, clues, self._solution_names)
        name_by_freeze = {freeze_name(name): name for name in names}
        candidates = list(name_by_freeze)
        if renderer.plan.moved_modules:
            candidates.insert(_NAMES_BEFORE_MOVES, NO_MODULE_MOVES)
        found = find_minimal_cure(candidates, lambda tried: self._cures(mismatch, [*assumed, *tried]))
        if found:
            return self._soften_freezes(mismatch, [*found, *assumed], name_by_freeze)

        # Freezing every name was not enough, so the package's new name breaks some string. Only the strings are
        # returned: if names are needed as well, the test fails again and the next search finds them.
        everything = [*assumed, *candidates]
        strings = rank_strings(self._planner, self._renderer(everything), clues)
        found = find_minimal_cure(strings, lambda tried: self._cures(mismatch, [*everything, *tried]))
        if found:
            return [*assumed, *found]
        return None

    def _soften_freezes(self, mismatch: TwinMismatch, cure: list[str], name_by_freeze: dict[str, str]) -> list[str]:
        """Return a copy of `cure`, a list of repairs for `mismatch`, with milder repairs wherever the tests allow.

        The repair `freeze size` keeps the name `size` everywhere. The milder repair keeps `size` only inside strings.
        `name_by_freeze` maps `freeze size` to `size`.
        """
        for index in range(len(cure)):
            name = name_by_freeze.get(cure[index])
            if not name or not any(name in string for string in self._planner.code.data_strings):
                continue
            softer = list(cure)
            softer[index] = keep_name_in_strings(name)
            if self._cures(mismatch, softer):
                cure = softer
        return cure

    def _cures(self, mismatch: TwinMismatch, extra: list[str]) -> bool:
        """Rerun the tests in `mismatch` with less renaming, and return whether they now behave like the original's.

        `extra` lists the parts of the renaming to undo, in addition to `self.concessions`. Raises NoTwin after more
        than MAX_RUNS test runs.
        """
        if self._prover.runs.count > MAX_RUNS:
            raise NoTwin(f"After {MAX_RUNS} runs of repair, {mismatch.summary}.")
        return self._prover.recheck(self._renderer(extra), mismatch) is None
