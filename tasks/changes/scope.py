"""Choosing the test files that are most related to a change, for when the whole suite is too slow to run."""

import math
import re
from collections import Counter
from functools import lru_cache

from taskmine.core.tree import File, ancestors
from taskmine.languages import code
from taskmine.languages.recipe import Recipe
from taskmine.languages.registry import could_run
from taskmine.tasks.changes.change import Change

# This matches a path's suffix, together with a file name that says nothing, as in `/__init__.py` or `/index.ts`.
_UNINFORMATIVE_ENDING = re.compile(r"(/(__init__|index|mod|tests))?\.\w+$")


def suite_modules(change: Change, recipe: Recipe) -> list[str]:
    """Return the sorted paths of the files that hold test cases after the fix.

    `recipe` says how the project's tests are run. A file is left out if no test runner in `recipe` could run it.
    """
    in_a_suite = (path for path in change.fix if any(could_run(suite, path) for suite in recipe.suites))
    return sorted(filter(change.classify.is_test_module, in_a_suite))


def closest_test_files(change: Change, recipe: Recipe, count: int) -> list[str]:
    """Return the paths of the test files most related to a change, with about `count` tests in all.

    A file is considered only if a test runner in `recipe` could run it. Test files that the change adds or edits are
    always chosen. The result exceeds `count` rather than being empty.
    """
    sizes = {path: code.count_tests(path, change.fix[path]) for path in suite_modules(change, recipe)}
    chosen = [path for path in change.touched_modules if path in sizes]
    room = count - sum(sizes[path] for path in chosen)
    for path in _rank_by_closeness(change, list(sizes)):
        if path not in chosen and (sizes[path] <= room or not chosen):
            chosen.append(path)
            room -= sizes[path]
    return sorted(chosen)


def _rank_by_closeness(change: Change, modules: list[str]) -> list[str]:
    """Sort the test files in `modules` by how related they are to the changed source files, most related first.

    A similar file name counts most, then shared rare identifiers, then shared folders.
    """
    sources = [path for path in change.source_paths if path in change.fix]
    identifier_scores = _score_shared_identifiers(change, sources, modules)
    changed_folders: set[str] = set()
    for path in (*sources, *change.touched_modules):
        changed_folders.update(ancestors(path))

    def closeness(path: str) -> float:
        name_score = max((_name_similarity(path, source) for source in sources), default=0)
        shared_folders = len(changed_folders.intersection(ancestors(path)))
        # Rounding keeps the last bits of a float, which can differ between machines, from deciding the order.
        return round(2 * name_score + identifier_scores[path] + 0.1 * shared_folders, 6)

    return sorted(modules, key=lambda path: (-closeness(path), path))


def _score_shared_identifiers(change: Change, sources: list[str], modules: list[str]) -> dict[str, float]:
    """Score each test file in `modules` from 0 to 1 by the identifiers that it shares with the files in `sources`.

    Rare identifiers count for more. Long files score lower, because they share some identifiers by chance.
    """
    in_sources = frozenset[bytes]().union(*(_identifiers(change.fix[path]) for path in sources))
    shared = {path: _identifiers(change.fix[path]) & in_sources for path in modules}
    files_using: Counter[bytes] = Counter()
    for names in shared.values():
        files_using.update(names)
    scores = {}
    for path, names in shared.items():
        weight = math.fsum(math.log(len(modules) / files_using[name]) for name in names)
        scores[path] = weight / math.sqrt(len(_identifiers(change.fix[path])) + 50)
    best = max(scores.values(), default=0)
    if not best:
        return scores
    return {path: score / best for path, score in scores.items()}


@lru_cache(maxsize=2048)
def _identifiers(file: File) -> frozenset[bytes]:
    """Return the words of three or more characters in a file."""
    return frozenset(re.findall(rb"[A-Za-z_]\w{2,}", file.read()))


def _name_similarity(test_path: str, source_path: str) -> float:
    """Return a score from 0 to 1 that grows with the share of words that two file names have in common."""
    test_words = _words_in_name(test_path)
    source_words = _words_in_name(source_path)
    return len(test_words & source_words) / (len(test_words | source_words) + 1)


def _words_in_name(path: str) -> set[str]:
    """Return the words of a file's name, without `test` and without a plural `s`.

    For example, `tests/test_order_lines.py` gives `order` and `line`. For a name such as `__init__.py` or `index.ts`,
    the folder's name is used.
    """
    stem = _UNINFORMATIVE_ENDING.sub("", path).rpartition("/")[2]
    return {word.removesuffix("s") for word in re.split(r"[\W_]+", stem.lower())} - {"", "test", "unittest"}
