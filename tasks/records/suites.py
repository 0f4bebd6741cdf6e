"""`suites/NAME.yaml`: what validation has learnt about one repository's tests, which holds for all its tasks."""

import threading
from collections.abc import Iterable
from pathlib import Path

from pydantic import Field

from taskmine.core import documents
from taskmine.core.documents import FrozenModel, Record, Strings
from taskmine.languages.code import test_name
from taskmine.languages.recipe import Recipe
from taskmine.languages.registry import LANGUAGES
from taskmine.languages.running import file_of


class SuiteSize(FrozenModel):
    budget_seconds: int
    count: int | None = None  # the test functions that fit the budget; none: all of them
    quick: bool = False  # so quick that a trial of the touched files alone would save nothing


class _Stored(Record):
    sizes: dict[str, SuiteSize] = Field(default_factory=dict)
    flaky: Strings = ()


def _function(test: str) -> str:
    return f"{file_of(test)}::{test_name(test)}"


class SuiteNotes:
    """Safe to share between threads. With no path, nothing is kept."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._lock = path, threading.Lock()
        stored = documents.load(_Stored, path) if path and path.exists() else _Stored()
        self._sizes, self.flaky = dict(stored.sizes), frozenset(stored.flaky)

    def size(self, recipe: Recipe, budget: int) -> SuiteSize | None:
        size = self._sizes.get(self._key(recipe))
        return size if size and size.budget_seconds == budget else None

    def settle_size(self, recipe: Recipe, measured: SuiteSize) -> SuiteSize:
        """A suite is timed once, so that later lists do not depend on the machine's load."""
        with self._lock:
            if known := self.size(recipe, measured.budget_seconds):
                return known
            self._sizes[self._key(recipe)] = measured
            self._save()
            return measured

    def add_flaky(self, tests: Iterable[str]) -> None:
        """A test that fails one run in thirty passes most tasks' three runs, so one sighting must count for them all.

        It counts for every case of its function too, since they share the race.
        """
        with self._lock:
            if new := set(map(_function, tests)) - self.flaky:
                self.flaky |= new
                self._save()

    def flaky_among(self, tests: Iterable[str]) -> set[str]:
        return {test for test in tests if self.flaky and (test in self.flaky or _function(test) in self.flaky)}

    def _key(self, recipe: Recipe) -> str:
        """Two languages can have a suite in one folder."""
        usual = LANGUAGES["python"].runners
        return " + ".join(s.root if s.runner in usual else f"{s.root} ({s.runner})" for s in recipe.suites)

    def _save(self) -> None:
        if self._path:
            documents.save(
                _Stored(sizes=dict(sorted(self._sizes.items())), flaky=tuple(sorted(self.flaky))), self._path
            )
