"""Finding the functions that a commit changes, for the `functions` and `complexity` columns of candidates.tsv."""

import logging
from typing import NamedTuple

from taskmine.mining.pairs import Pair
from taskmine.mining.repository import Repository

log = logging.getLogger("taskmine")

_MAX_FILES = 100
_MAX_FILE_BYTES = 1 << 20
_MAX_NAMES = 20


class ChangedFunctions(NamedTuple):
    """The names of the functions that a commit changes, and the highest cyclomatic complexity among them."""

    names: tuple[str, ...] = ()
    complexity: int | None = None


def changed_functions(repository: Repository, pair: Pair) -> ChangedFunctions:
    """Return the names of up to 20 functions that a commit changes, and the highest cyclomatic complexity.

    Only the first 100 source files are read, and very large files are skipped. The result is empty if any file cannot
    be analysed.
    """
    # pydriller is slow to import. Only its ModifiedFile is safe to use: its Git and Repository classes rewrite the
    # repository's config.
    from pydriller.domain.commit import ModifiedFile

    start = repository.repo.commit(pair.commit.parents[0])
    fix = repository.repo.commit(pair.commit.sha)
    pathspecs = tuple(f":(literal){path}" for path in pair.paths("source")[:_MAX_FILES])
    if not pathspecs:
        return ChangedFunctions()
    functions = []
    try:
        for diff in start.diff(fix, pathspecs, create_patch=True, no_textconv=True):
            if all(blob.size < _MAX_FILE_BYTES for blob in (diff.a_blob, diff.b_blob) if blob):
                functions += ModifiedFile(diff).changed_methods
    except Exception:
        # These columns only inform, so an odd file must not cost a task.
        log.debug("no function names for %s", pair.id, exc_info=True)
        return ChangedFunctions()
    names = sorted({function.name for function in functions})[:_MAX_NAMES]
    return ChangedFunctions(tuple(names), max((function.complexity for function in functions), default=None))
