"""Finding an environment and a way to run the tests for a commit that may involve several languages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from taskmine.languages import code
from taskmine.languages.parts import join_setups
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.registry import CONFIGURED, LANGUAGES, language_of
from taskmine.languages.search import ChangeUnderTest, EnvironmentSearch, NoEnvironment, TrialProblems
from taskmine.sandbox.isolation import Sandbox


def _has_tests(change: ChangeUnderTest, name: str) -> bool:
    """Return whether the code after the fix has a test file in the language called `name`."""
    candidates = (path for path in change.fix if language_of(path) == name and change.is_test(path))
    return any(code.is_test_module(path, True, lambda: change.fix) for path in candidates)


def _languages_to_test(change: ChangeUnderTest) -> list[str]:
    """Return the names of the languages whose tests should be run for a change.

    If the user's settings have a `junit` section, the result is `["junit"]`. Otherwise a language is chosen if it has
    both tests and a changed file. Failing that, the first language with tests is chosen, and the last resort is Python.
    """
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
    """Return a copy of `change` whose lists of changed files leave out the languages in `others`.

    The languages in `others` get their environments from separate searches.
    """
    return replace(
        change,
        changed_source=[path for path in change.changed_source if language_of(path) not in others],
        touched_tests=[path for path in change.touched_tests if language_of(path) not in others],
    )


@dataclass(frozen=True)
class _Proposal:
    """A combined `TaskSetup` for all languages, and the part that each language's search contributed."""

    setup: TaskSetup
    parts: dict[EnvironmentSearch, TaskSetup]


class JointSearch(EnvironmentSearch):
    """Searches for an environment for each language of a change, and combines the results into one `TaskSetup`.

    A language whose packages cannot be installed is left out, as long as another language remains.
    """

    def __init__(self, sandbox: Sandbox, change: ChangeUnderTest) -> None:
        super().__init__(sandbox, change)
        self._proposals: list[_Proposal] = []

    def first(self) -> TaskSetup:
        """Install the likeliest environment for each language, and return them combined into one `TaskSetup`.

        A language whose install fails is left out. Raises NoEnvironment if that happens to every language.
        """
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
        """Ask each language to repair its environment after a test run had `problems`, and return the combined result.

        A language that suggests no repair keeps its last environment. Return None if no language suggests one.
        """
        parts = self._proposals[-1].parts
        repaired = {}
        for search in parts:
            if setup := search.repair(problems):
                repaired[search] = setup
        return self._propose(parts | repaired) if repaired else None

    def accept(self, setup: TaskSetup) -> None:
        """Tell each language's search that the tests worked with `setup`, which `first` or `repair` returned."""
        proposal = next(proposal for proposal in self._proposals if proposal.setup is setup)
        for search, part in proposal.parts.items():
            search.accept(part)

    def explain_missing(self, errors: Sequence[str]) -> str | None:
        """Return a sentence that says what the environment lacks, judging by the tests' error messages.

        The languages are asked in turn, and the first answer is used. Return None if no language has one.
        """
        for search in self._proposals[-1].parts:
            if explanation := search.explain_missing(errors):
                return explanation
        return None

    def _propose(self, parts: dict[EnvironmentSearch, TaskSetup]) -> TaskSetup:
        setup = join_setups(list(parts.values()))
        self._proposals.append(_Proposal(setup, parts))
        return setup
