"""`suites/NAME.yaml`: what has been learnt about one repository's tests, which holds for all of its tasks."""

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
    quick: bool = False  # The suite is so quick that trying the touched files alone first would save nothing.


class _SuiteNotesRecord(Record):
    """The content of a `suites/NAME.yaml` file."""

    sizes: dict[str, SuiteSize] = Field(default_factory=dict)
    flaky: Strings = ()


def _test_function(test: str) -> str:
    """Return the id that all the cases of a test function share, such as `a.py::test_b` for `a.py::test_b[1]`."""
    return f"{file_of(test)}::{test_name(test)}"


def _size_key(recipe: Recipe) -> str:
    """Return the name under which the size of a recipe's suites is stored, such as `. + web (jest)`.

    Suites in two languages can share a folder, so the name of any runner that is not Python's is added.
    """
    names = []
    for suite in recipe.suites:
        if suite.runner in LANGUAGES["python"].runners:
            names.append(suite.root)
        else:
            names.append(f"{suite.root} ({suite.runner})")
    return " + ".join(names)


class SuiteNotes:
    """The measured sizes and the flaky tests of one repository's test suites.

    Threads can share one instance. Each change is saved at once to `path`; with no path, nothing is saved.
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
        """Return the recorded size of a recipe's suites, or None if they were not timed under `budget` seconds."""
        size = self._sizes.get(_size_key(recipe))
        if size and size.budget_seconds == budget:
            return size
        return None

    def settle_size(self, recipe: Recipe, measured: SuiteSize) -> SuiteSize:
        """Record a measured size unless one is already recorded for that budget, and return the size that stands.

        Only the first measurement counts, so that the test lists of later tasks do not depend on the machine's load.
        """
        with self._lock:
            if recorded := self.size(recipe, measured.budget_seconds):
                return recorded
            self._sizes[_size_key(recipe)] = measured
            self._save()
            return measured

    def add_flaky(self, tests: Iterable[str]) -> None:
        """Record tests as flaky for every task of the repository.

        A test that fails one run in thirty passes most tasks' three runs, so one sighting must count for them all. It
        counts for every case of the test's function too, since the cases share the race.
        """
        with self._lock:
            new_functions = {_test_function(test) for test in tests} - self.flaky
            if new_functions:
                self.flaky |= new_functions
                self._save()

    def flaky_among(self, tests: Iterable[str]) -> set[str]:
        """Return those of the tests that are known to be flaky, or that are cases of a flaky test function."""
        if not self.flaky:
            return set()
        return {test for test in tests if test in self.flaky or _test_function(test) in self.flaky}

    def _save(self) -> None:
        if self._path:
            record = _SuiteNotesRecord(sizes=dict(sorted(self._sizes.items())), flaky=tuple(sorted(self.flaky)))
            documents.save(record, self._path)
