"""Finding one set-up for a change whose tests may be in several languages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from taskmine.languages import code
from taskmine.languages.parts import join_setups
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.registry import CONFIGURED, LANGUAGES, language_of
from taskmine.languages.search import ChangeUnderTest, EnvironmentSearch, NoEnvironment, TrialProblems
from taskmine.sandbox.isolation import Sandbox


def _has_tests(change: ChangeUnderTest, name: str) -> bool:
    """Return whether the fixed tree has a test module in the language of this name."""
    candidates = (path for path in change.fix if language_of(path) == name and change.is_test(path))
    return any(code.is_test_module(path, True, lambda: change.fix) for path in candidates)


def _languages_to_test(change: ChangeUnderTest) -> list[str]:
    """Return the languages that the change touches and that have tests, or else the first that has any."""
    if change.settings.junit:
        return [CONFIGURED]
    touched = set(map(language_of, (*change.touched_tests, *change.changed_source)))
    names = [name for name in LANGUAGES if name in touched and _has_tests(change, name)]
    if names:
        return names
    for name in LANGUAGES:
        if _has_tests(change, name):
            return [name]
    return list(LANGUAGES)[:1]


def _without_languages(change: ChangeUnderTest, others: set[str]) -> ChangeUnderTest:
    """Return the change without its files in some other languages, which have searches of their own."""
    return replace(
        change,
        changed_source=[path for path in change.changed_source if language_of(path) not in others],
        touched_tests=[path for path in change.touched_tests if language_of(path) not in others],
    )


@dataclass(frozen=True)
class _Proposal:
    """A joined set-up, and the part of it that each language's search gave."""

    setup: TaskSetup
    parts: dict[EnvironmentSearch, TaskSetup]


class JointSearch(EnvironmentSearch):
    """Runs one search for each language of a change, and joins their set-ups.

    A language whose packages cannot be installed is left out, as long as another remains.
    """

    def __init__(self, sandbox: Sandbox, change: ChangeUnderTest) -> None:
        super().__init__(sandbox, change)
        self._proposals: list[_Proposal] = []

    def first(self) -> TaskSetup:
        """Install each language's likeliest set-up and return them joined. Raises NoEnvironment if all fail."""
        names = _languages_to_test(self.change)
        parts: dict[EnvironmentSearch, TaskSetup] = {}
        failures = []
        for name in names:
            try:
                search = LANGUAGES[name].search(self.sandbox, _without_languages(self.change, set(names) - {name}))
                parts[search] = search.first()
            except NoEnvironment as failure:
                failures.append(failure)
        if not parts:
            raise failures[0]
        return self._propose(parts)

    def repair(self, problems: TrialProblems) -> TaskSetup | None:
        """Return the last set-up with every repair that its languages suggest, or None if they suggest none."""
        parts = self._proposals[-1].parts
        repaired = {}
        for search in parts:
            if setup := search.repair(problems):
                repaired[search] = setup
        return self._propose(parts | repaired) if repaired else None

    def accept(self, setup: TaskSetup) -> None:
        """Tell each language's search that the tests worked in its part of this set-up."""
        proposal = next(proposal for proposal in self._proposals if proposal.setup is setup)
        for search, part in proposal.parts.items():
            search.accept(part)

    def explain_missing(self, errors: Sequence[str]) -> str | None:
        """Return the first explanation that any language has of what the environment lacks, or None."""
        for search in self._proposals[-1].parts:
            if explanation := search.explain_missing(errors):
                return explanation
        return None

    def _propose(self, parts: dict[EnvironmentSearch, TaskSetup]) -> TaskSetup:
        setup = join_setups(list(parts.values()))
        self._proposals.append(_Proposal(setup, parts))
        return setup
