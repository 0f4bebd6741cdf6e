"""Facts about a change: its fingerprint, and the functions that it touches, for the curator."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial

from taskmine.mining.pairs import Pair
from taskmine.mining.repository import PLAIN_DIFF, Repository, side_by_side

# A backport often rewords comments and docstrings.
_PROSE = re.compile(
    r"(#|\.\. ).*|(?!(return|if|elif|for|while|with|from|import|raise|assert|del|yield|and|or)\b)"
    r"([\w`.,-]+ ){3,}[\w`.,-]+|"
)
_MAX_PATHS, _BATCH_PATHS = 1000, 100
_MAX_FUNCTIONS = 20
_MAX_SOURCE_BYTES = 1 << 20


def _fingerprint(diff: str) -> str:
    lines = re.findall(r"(?m)^(?:[+-].*|index .*(?=\nBinary))", diff)
    code = [line for line in lines if not _PROSE.fullmatch(line[1:].strip())]
    lines = code if any(not line.startswith(("+++", "---")) for line in code) else lines
    return hashlib.sha256(os.fsencode("\n".join("".join(line.split()) for line in lines))).hexdigest()[:16]


def _batches(pairs: Sequence[Pair]) -> Iterator[tuple[list[Pair], set[str]]]:
    batch, paths = list[Pair](), set[str]()
    for pair in pairs:
        own = pair.paths("source")[:_MAX_PATHS]
        if batch and (not own or not paths or len(paths) + len(own) > _BATCH_PATHS):  # with no path, git takes them all
            yield batch, paths
            batch, paths = [], set()
        batch.append(pair)
        paths.update(own)
    yield from [(batch, paths)] * bool(batch)


def fingerprints(repository: Repository, pairs: Sequence[Pair]) -> dict[str, str]:
    """By commit. The same for a cherry-pick or a reapplied change: the source lines added and removed, wherever."""

    def of_batch(batch: list[Pair], sources: set[str]) -> dict[str, str]:
        asked = "".join(f"{pair.commit.sha} {pair.commit.parents[0]}\n" for pair in batch)
        paths = (f":(literal){path}" for path in sources)
        diffs = repository.run(
            "diff-tree", "--stdin", "--always", "-r", "-p", "-U0", *PLAIN_DIFF, "--", *paths, given=asked
        )
        parts = re.split(r"(?m)^([0-9a-f]{40,64})\n", diffs)
        return {sha: _fingerprint(diff) for sha, diff in zip(parts[1::2], parts[2::2], strict=True)}

    return side_by_side(partial(of_batch, *batch) for batch in _batches(pairs))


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
