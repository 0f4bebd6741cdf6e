"""Which tests pass_to_pass is drawn from: the whole suite or, for a slow one, those closest to the change."""

import math
import re
import threading
from collections import Counter
from functools import lru_cache
from pathlib import Path

from pydantic import Field

from sandbox.ecosystem import ecosystem
from sandbox.recipe import Recipe
from sandbox.tree import File, ancestors, is_within
from tasks.validation.change import Change
from workspace import documents
from workspace.documents import Model, Record


class Size(Model):
    budget_seconds: int
    count: int | None = None  # the test functions that fit the budget; none: all of them
    quick: bool = False  # so quick that a trial of the touched files alone would save nothing


class _Stored(Record):
    sizes: dict[str, Size] = Field(default_factory=dict)


class SuiteSizes:
    """Each suite is timed once. The count is kept in the task set, so that later lists do not depend on load."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._lock = path, threading.Lock()
        self._sizes = dict(documents.load(_Stored, path).sizes) if path and path.exists() else {}

    def get(self, recipe: Recipe, budget: int) -> Size | None:
        size = self._sizes.get(self._key(recipe))
        return size if size and size.budget_seconds == budget else None

    def settle(self, recipe: Recipe, measured: Size) -> Size:
        """The first measurement stands."""
        with self._lock:
            if known := self.get(recipe, measured.budget_seconds):
                return known
            self._sizes[self._key(recipe)] = measured
            if self._path:
                documents.save(_Stored(sizes=dict(sorted(self._sizes.items()))), self._path)
            return measured

    def _key(self, recipe: Recipe) -> str:
        return " + ".join(suite.root for suite in recipe.suites)


def test_modules(change: Change, recipe: Recipe) -> list[str]:
    inside = (path for path in change.fix if any(is_within(path, suite.root) for suite in recipe.suites))
    return sorted(filter(change.classify.is_test_module, inside))


@lru_cache(maxsize=2048)
def _names(file: File) -> frozenset[bytes]:
    return frozenset(re.findall(rb"[A-Za-z_]\w{2,}", file.read()))


def _words(path: str) -> set[str]:
    stem = re.sub(r"(/(__init__|index|mod|tests))?\.\w+$", "", path).rpartition("/")[2]
    return {word.removesuffix("s") for word in re.split(r"[\W_]+", stem.lower())} - {"", "test", "unittest"}


def ranked(change: Change, modules: list[str]) -> list[str]:
    """Closest first: by a like name, then by the rare identifiers and the folders shared with the changed source."""
    sources = [path for path in change.source_paths if path in change.fix]
    used = frozenset[bytes]().union(*(_names(change.fix[path]) for path in sources))
    shared = {path: _names(change.fix[path]) & used for path in modules}
    spread = Counter(name for names in shared.values() for name in names)
    weights = {
        path: math.fsum(math.log(len(modules) / spread[name]) for name in names) for path, names in shared.items()
    }
    likeness = {path: weight / math.sqrt(len(_names(change.fix[path])) + 50) for path, weight in weights.items()}
    best = max(likeness.values(), default=0) or 1
    near = {folder for path in (*sources, *change.touched_modules) for folder in ancestors(path)}

    def closeness(path: str) -> float:
        words = _words(path)
        named = max((len(words & _words(source)) / len(words | _words(source) | {""}) for source in sources), default=0)
        return round(2 * named + likeness[path] / best + 0.1 * len(near.intersection(ancestors(path))), 6)

    return sorted(modules, key=lambda path: (-closeness(path), path))


def closest(change: Change, recipe: Recipe, count: int) -> list[str]:
    """The touched test files, then others by rank for as long as they fit the count."""
    sizes = {path: ecosystem().count_tests(change.fix[path]) for path in test_modules(change, recipe)}
    chosen = [path for path in change.touched_modules if path in sizes]
    room = count - sum(sizes[path] for path in chosen)
    for path in ranked(change, list(sizes)):
        if path not in chosen and (sizes[path] <= room or not chosen):
            chosen.append(path)
            room -= sizes[path]
    return sorted(chosen)
