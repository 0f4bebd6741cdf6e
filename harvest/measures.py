"""Facts about a change: its fingerprint, and the functions that it touches, for the curator."""

import hashlib
import logging
import os
import re

from harvest.pairs import Pair
from harvest.repository import PLAIN_DIFF, Repository

# A backport often rewords comments and docstrings.
_PROSE = re.compile(
    r"(#|\.\. ).*|(?!(return|if|elif|for|while|with|from|import|raise|assert|del|yield|and|or)\b)"
    r"([\w`.,-]+ ){3,}[\w`.,-]+|"
)
_MAX_FUNCTIONS = 20
_MAX_SOURCE_BYTES = 1 << 20


def fingerprint(repository: Repository, pair: Pair) -> str:
    """The same for a cherry-pick or a reapplied change: the source lines added and removed, wherever they are."""
    paths = [f":(literal){path}" for path in pair.paths("source")[:1000]]
    diff = repository.run(
        "diff-tree", "-r", "-p", "-U0", *PLAIN_DIFF, pair.commit.parents[0], pair.commit.sha, "--", *paths
    )
    lines = re.findall(r"(?m)^(?:[+-].*|index .*(?=\nBinary))", diff)
    code = [line for line in lines if not _PROSE.fullmatch(line[1:].strip())]
    lines = code if any(not line.startswith(("+++", "---")) for line in code) else lines
    return hashlib.sha256(os.fsencode("\n".join("".join(line.split()) for line in lines))).hexdigest()[:16]


def changed_functions(repository: Repository, pair: Pair) -> tuple[tuple[str, ...], int | None]:
    """Their names, and the highest cyclomatic complexity among them."""
    # Only pydriller's ModifiedFile is safe: its Git and Repository classes rewrite the repository's config.
    from pydriller.domain.commit import ModifiedFile

    start, fix = map(repository.repo.commit, (pair.commit.parents[0], pair.commit.sha))
    paths = [f":(literal){path}" for path in pair.paths("source")[:100]]
    methods = []
    try:
        for diff in start.diff(fix, tuple(paths), create_patch=True, no_textconv=True) if paths else ():
            if all(blob.size < _MAX_SOURCE_BYTES for blob in (diff.a_blob, diff.b_blob) if blob):
                methods += ModifiedFile(diff).changed_methods
    except Exception:  # these columns only inform, so an odd file must not cost a task
        logging.getLogger("taskmine").debug("no function names for %s", pair.id, exc_info=True)
        return (), None
    names = sorted({method.name for method in methods})[:_MAX_FUNCTIONS]
    return tuple(names), max((method.complexity for method in methods), default=None)
