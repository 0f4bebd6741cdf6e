"""Giving up as little of a renaming as its tests demand, in a bounded number of runs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from taskmine.languages.python import testcode
from taskmine.languages.running import file_of
from taskmine.perturb.planning import FLAT, OTHER_WAY, Planner
from taskmine.perturb.proof import Failure, Prover
from taskmine.perturb.rendering import Renderer

MAX_RUNS = 150
_MAX_LUCK = 2


class NoTwin(Exception):
    """A task cannot have a twin. The message says why."""


def needed(suspects: Sequence[str], cures: Callable[[list[str]], bool]) -> list[str] | None:
    """A least set of the suspects that cures, found soonest if it is near the front. None if even all do not."""
    found: list[str] = []
    while suspects:
        low, high = 0, 1
        while not cures([*found, *suspects[:high]]):
            if high >= len(suspects):
                return None
            low, high = high, min(4 * high, len(suspects))
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if cures([*found, *suspects[:middle]]) else (middle, high)
        found.append(suspects[low])
        suspects = suspects[:low]
        if not suspects or cures(found):
            return found
    return None


class Repair:
    def __init__(self, planner: Planner, prover: Prover, precious: set[str], remembered: Sequence[str]) -> None:
        """`precious` names are on the solution's lines, and are the last to be frozen."""
        self._planner, self._prover, self._precious = planner, prover, precious
        self.concessions = list(remembered)

    def _renderer(self, *more: str) -> Renderer:
        return Renderer(self._planner, self._planner.plan([*self.concessions, *more]))

    def run(self) -> Renderer:
        luck, renderer = 0, self._renderer()
        failure = self._prover.prove(renderer)
        while failure:
            path = file_of(failure.tests[0])
            sample = replace(failure, tests=failure.tests[:1])
            if failure.on_fix and not any(sample.tests[0] in run.passed for run in self._prover.original(True, [path])):
                raise NoTwin(f"{sample.tests[0]} does not pass on the original either; run `taskmine check --again`.")
            if alone := self._prover.again(renderer, sample):
                self.concessions += self._mend(renderer, alone)
            elif (luck := luck + 1) > _MAX_LUCK:
                raise NoTwin(
                    f"{failure.sentence}, but only among other tests, so it depends on their order or on luck."
                )
            renderer = self._renderer()
            rest = replace(failure, tests=failure.tests[1:])  # they may have other causes, and are quicker than all
            failure = (self._prover.again(renderer, rest) if alone and rest.tests else None) or self._prover.prove(
                renderer
            )
        return renderer

    def _mend(self, renderer: Renderer, failure: Failure) -> list[str]:
        def cures(more: list[str]) -> bool:
            if self._prover.runs > MAX_RUNS:
                raise NoTwin(f"After {MAX_RUNS} runs of repair, {failure.sentence}.")
            return not self._prover.again(self._renderer(*more), failure)

        clues = self._clues(failure)
        freezes = [f"freeze {name}" for name in self._suspects(renderer, clues)]
        flat = [FLAT] * bool(renderer.plan.regrouped)
        for base in ([], [OTHER_WAY]) if OTHER_WAY not in self.concessions else ([],):
            if base and cures(base):
                return base
            if found := needed([*freezes[:4], *flat, *freezes[4:]], lambda more: cures([*base, *more])):  # noqa: B023
                found += base
                for at, concession in enumerate(found):  # sparing its strings costs less than freezing a name
                    lighter = [*found[:at], concession.replace("freeze ", "unquote "), *found[at + 1 :]]
                    found = lighter if lighter != found and self._is_quoted(concession) and cures(lighter) else found
                return found
            strings = [f"keep {old}" for old in self._rewritten(self._renderer(*base, *flat, *freezes), clues)]
            if found := needed(strings, lambda more: cures([*base, *flat, *freezes, *more])):  # noqa: B023
                return [*base, *found]
        why = "".join(f" The installed `{name}` imports it by its old name." for name in self._planner.dependants[:1])
        raise NoTwin(f"With nothing but the package renamed, {failure.sentence}.{why}")

    def _clues(self, failure: Failure) -> list[str]:
        """Where a culprit is likely to be spelt, likeliest first."""
        test = failure.tests[0]
        file = self._prover.fix[file_of(test)]
        found = testcode.definitions(file).get(testcode.test_name(test))
        own = file.read()[found.start : found.end].decode(errors="replace") if found else ""
        return [failure.said.strip().rpartition("\n")[2], failure.said, own, file.text()]

    def _suspects(self, renderer: Renderer, clues: list[str]) -> list[str]:
        spaces = renderer.plan.renaming.names.values()
        renamed = {old: new for names in spaces for old, new in names.items() if old != new}
        words = [set(re.findall(r"\w+", clue.lower())) for clue in clues]

        def rank(name: str) -> tuple[int, bool, str]:
            forms = (name.lower(), renamed[name].lower())
            nearest = next((at for at, clue in enumerate(words) if not clue.isdisjoint(forms)), len(words))
            return nearest, name in self._precious, name

        return sorted(renamed.keys() - self._planner.packages.keys(), key=rank)

    def _rewritten(self, renderer: Renderer, clues: list[str]) -> list[str]:
        ranks = {
            f"{unit.path} {old}": ([old not in clue and new not in clue for clue in clues], not unit.is_test, len(old))
            for unit in self._planner.code.units
            for _, _, old, new in renderer.strings(unit, unit.file.read())
        }
        return sorted(ranks, key=lambda site: (ranks[site], site))

    def _is_quoted(self, concession: str) -> bool:
        name = concession.partition(" ")[2]
        return any(name in value for unit in self._planner.code.units for value in unit.outline.data)
