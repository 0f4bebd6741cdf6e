"""Which languages a change's tests are in, and one ladder of set-ups over them all."""

from collections.abc import Sequence
from dataclasses import replace

from taskmine.languages import code
from taskmine.languages.parts import joined
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.registry import CONFIGURED, LANGUAGES, language, language_of
from taskmine.languages.search import ChangeUnderTest, EnvironmentSearch, NoEnvironment, TrialProblems
from taskmine.sandbox.isolation import Sandbox


def _languages(subject: ChangeUnderTest) -> list[str]:
    """Those of the touched tests and the changed source that have tests; failing that, any that has."""
    if subject.settings.junit:
        return [CONFIGURED]

    def has_tests(name: str) -> bool:
        tests = (path for path in subject.fix if language_of(path) == name and subject.is_test(path))
        return any(code.is_test_module(path, True, lambda: subject.fix) for path in tests)

    involved = set(map(language_of, (*subject.touched_tests, *subject.changed_source)))
    found = [name for name in LANGUAGES if name in involved and has_tests(name)]
    return found or [next(filter(has_tests, LANGUAGES), next(iter(LANGUAGES)))]


def _share(subject: ChangeUnderTest, name: str, names: Sequence[str]) -> ChangeUnderTest:
    def own(paths: Sequence[str]) -> list[str]:
        return [path for path in paths if language_of(path) == name or language_of(path) not in names]

    return replace(subject, changed_source=own(subject.changed_source), touched_tests=own(subject.touched_tests))


class JointSearch:
    """A language whose packages cannot be installed is left out, as long as another remains."""

    def __init__(self, sandbox: Sandbox, subject: ChangeUnderTest) -> None:
        self._sandbox, self._subject = sandbox, subject
        self._made: list[tuple[TaskSetup, dict[EnvironmentSearch, TaskSetup]]] = []

    def _offer(self, parts: dict[EnvironmentSearch, TaskSetup]) -> TaskSetup:
        self._made.append((joined(list(parts.values())), parts))
        return self._made[-1][0]

    def first(self) -> TaskSetup:
        names, parts, failures = _languages(self._subject), dict[EnvironmentSearch, TaskSetup](), []
        for name in names:
            try:
                search = language(name).search(self._sandbox, _share(self._subject, name, names))
                parts[search] = search.first()
            except NoEnvironment as failure:
                failures.append(failure)
        if not parts:
            raise failures[0]
        return self._offer(parts)

    def repair(self, symptoms: TrialProblems) -> TaskSetup | None:
        parts = self._made[-1][1]
        mended = {search: setup for search in parts if (setup := search.repair(symptoms))}
        return self._offer(parts | mended) if mended else None

    def accept(self, setup: TaskSetup) -> None:
        for search, part in next(parts for made, parts in self._made if made is setup).items():
            search.accept(part)

    def lacking(self, errors: Sequence[str]) -> str | None:
        return next(filter(None, (search.lacking(errors) for search in self._made[-1][1])), None)
