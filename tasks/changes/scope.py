"""Which tests pass_to_pass is drawn from: the whole suite or, for a slow one, those closest to the change."""

import math
import re
from collections import Counter
from functools import lru_cache

from taskmine.core.tree import File, ancestors
from taskmine.languages import code
from taskmine.languages.recipe import Recipe
from taskmine.languages.registry import runs
from taskmine.tasks.changes.change import Change


def test_modules(change: Change, recipe: Recipe) -> list[str]:
    inside = (path for path in change.fix if any(runs(suite, path) for suite in recipe.suites))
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
    sizes = {path: code.count_tests(path, change.fix[path]) for path in test_modules(change, recipe)}
    chosen = [path for path in change.touched_modules if path in sizes]
    room = count - sum(sizes[path] for path in chosen)
    for path in ranked(change, list(sizes)):
        if path not in chosen and (sizes[path] <= room or not chosen):
            chosen.append(path)
            room -= sizes[path]
    return sorted(chosen)
