"""`suites/NAME.yaml`: how long one repository's tests take and which are flaky, shared by all of its tasks."""

import threading
from collections.abc import Iterable
from pathlib import Path

from pydantic import Field

from taskmine.core import documents
from taskmine.core.documents import FrozenModel, Record, Strings
from taskmine.languages.code import test_name
from taskmine.languages.recipe import Recipe
from taskmine.languages.registry import LANGUAGES
from taskmine.languages.run_records import file_of


class SuiteSize(FrozenModel):
    """How much of a test suite can be run within a time budget."""

    budget_seconds: int
    count: int | None = None  # How many test functions fit the budget. None means all of them.
    quick: bool = False  # True if it would save no time to run just the changed test files before the whole suite.


class _SuiteNotesRecord(Record):
    """The content of a `suites/NAME.yaml` file."""

    sizes: dict[str, SuiteSize] = Field(default_factory=dict)
    flaky: Strings = ()


def _test_function(test: str) -> str:
    """Return the id that all the cases of a test function share, such as `a.py::test_b` for `a.py::test_b[1]`."""
    return f"{file_of(test)}::{test_name(test)}"


def _size_key(recipe: Recipe) -> str:
    """Return the key under which `suites/NAME.yaml` stores the timing of the test suites in `recipe`.

    The key lists each suite's folder. For example, pytest in the top folder and jest in `web` give `. + web (jest)`. A
    non-Python suite also gets its runner's name, because suites in two languages can share a folder.
    """
    names = []
    for suite in recipe.suites:
        if suite.runner in LANGUAGES["python"].runners:
            names.append(suite.root)
        else:
            names.append(f"{suite.root} ({suite.runner})")
    return " + ".join(names)


class SuiteNotes:
    """What is known about one repository's tests: how many fit the time budget, and which are flaky.

    Threads can share one instance. It is loaded from `path`, and each change is saved there at once. If `path` is None,
    nothing is saved.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._lock = threading.Lock()
        record = _SuiteNotesRecord()
        if path and path.exists():
            record = documents.load(_SuiteNotesRecord, path)
        self._sizes = dict(record.sizes)
        self.flaky = frozenset(record.flaky)

    def size(self, recipe: Recipe, budget: int) -> SuiteSize | None:
        """Return how many of the tests that `recipe` runs were found to fit in `budget` seconds.

        Return None if those tests have not been timed, or were timed with a different budget.
        """
        size = self._sizes.get(_size_key(recipe))
        if size and size.budget_seconds == budget:
            return size
        return None

    def settle_size(self, recipe: Recipe, measured: SuiteSize) -> SuiteSize:
        """Save and return `measured`, which says how many tests fit a time budget.

        If the same test suites were already measured with the same budget, return the earlier measurement and save
        nothing. Keeping one measurement stops the machine's load from changing which tests later tasks use.
        """
        with self._lock:
            if recorded := self.size(recipe, measured.budget_seconds):
                return recorded
            self._sizes[_size_key(recipe)] = measured
            self._save()
            return measured

    def add_flaky(self, tests: Iterable[str]) -> None:
        """Mark tests as flaky for every task of the repository, and save the list of flaky tests.

        The tasks share the list because validating a single task rarely catches a flaky test. Marking one case of a
        parametrised test marks all of its cases, since they probably share the cause.
        """
        with self._lock:
            new_functions = {_test_function(test) for test in tests} - self.flaky
            if new_functions:
                self.flaky |= new_functions
                self._save()

    def flaky_among(self, tests: Iterable[str]) -> set[str]:
        """Return the ids in `tests` that are known to be flaky, including all cases of a flaky parametrised test."""
        if not self.flaky:
            return set()
        return {test for test in tests if test in self.flaky or _test_function(test) in self.flaky}

    def _save(self) -> None:
        if self._path:
            record = _SuiteNotesRecord(sizes=dict(sorted(self._sizes.items())), flaky=tuple(sorted(self.flaky)))
            documents.save(record, self._path)
