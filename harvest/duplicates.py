"""Recognising a change that the history holds twice, because it was cherry-picked or was reverted and reapplied."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from taskmine.mining.git_commands import PLAIN_DIFF, read_in_parallel
from taskmine.mining.pairs import Pair
from taskmine.mining.repository import Repository
from taskmine.tasks.rejection import Rejected

# This matches the lines of a diff that name a file or are added or removed, and the content ids of a binary file.
_CHANGED_LINE = re.compile(r"(?m)^(?:[+-].*|index .*(?=\nBinary))")
# This matches a comment, an empty line, or four or more plain words that do not start with a keyword, such as
# `Return the sum of both.` A backport often rewords those.
_PROSE = re.compile(
    r"(#|\.\. ).*|(?!(return|if|elif|for|while|with|from|import|raise|assert|del|yield|and|or)\b)"
    r"([\w`.,-]+ ){3,}[\w`.,-]+|"
)
_MAX_PATHS_PER_COMMIT = 1000
_MAX_PATHS_PER_BATCH = 100


class DuplicateDetector:
    """A register of the first candidate with each fingerprint. Any later one with that fingerprint is a duplicate."""

    def __init__(self, originals: dict[str, str] | None = None) -> None:
        """Start from `originals`, which has the ids of existing tasks by their fingerprints."""
        self._originals = dict(originals or {})

    def register(self, candidate_id: str, fingerprint: str) -> Rejected | None:
        """Note a candidate's fingerprint. Return a rejection if another candidate had it first, and otherwise None."""
        original = self._originals.setdefault(fingerprint, candidate_id)
        if original == candidate_id:
            return None
        return Rejected("duplicate", f"It is the same change as {original}.")


def fingerprints(repository: Repository, pairs: Sequence[Pair]) -> dict[str, str]:
    """Return a digest of each pair's change to the source, by commit hash.

    It covers the files' paths and the lines added and removed. It ignores line numbers, spacing, comments and tests, so
    that a cherry-pick has the same digest as its original.
    """
    return read_in_parallel(partial(_fingerprint_batch, repository, batch) for batch in _batches(pairs))


def possible_duplicates(pairs: Sequence[Pair]) -> list[Pair]:
    """Return those of the pairs, in order, that edit lines in exactly the same source files as another pair does.

    No other pair can share its fingerprint, so a caller that only looks for duplicates can spare their diffs.
    """
    commits_by_paths: dict[frozenset[str], list[str]] = defaultdict(list)
    for pair in pairs:
        edited = frozenset(path for path in pair.paths("source") if pair.commit.lines[path])
        commits_by_paths[edited].append(pair.commit.sha)
    unique = {shas[0] for shas in commits_by_paths.values() if len(shas) == 1}
    return [pair for pair in pairs if pair.commit.sha not in unique]


def _source_paths(pair: Pair) -> list[str]:
    return pair.paths("source")[:_MAX_PATHS_PER_COMMIT]


def _batches(pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
    """Split the pairs into groups that change few enough source files for one git command to diff quickly."""
    batch: list[Pair] = []
    batch_paths: set[str] = set()
    for pair in pairs:
        paths = _source_paths(pair)
        # A pair with no source files gets a batch to itself, since git diffs every file when it is given no path.
        if batch and (not paths or not batch_paths or len(batch_paths) + len(paths) > _MAX_PATHS_PER_BATCH):
            yield batch
            batch = []
            batch_paths = set()
        batch.append(pair)
        batch_paths.update(paths)
    if batch:
        yield batch


def _fingerprint_batch(repository: Repository, batch: list[Pair]) -> dict[str, str]:
    """Return the fingerprints of some pairs by commit hash, from one git command."""
    paths: set[str] = set()
    for pair in batch:
        paths.update(_source_paths(pair))
    pathspecs = (f":(literal){path}" for path in paths)
    commits = "".join(f"{pair.commit.sha} {pair.commit.parents[0]}\n" for pair in batch)
    options = ("--stdin", "--always", "-r", "-p", "-U0", *PLAIN_DIFF)
    output = repository.run("diff-tree", *options, "--", *pathspecs, stdin=commits)
    # Each commit's diff follows a line that holds only its hash.
    parts = re.split(r"(?m)^([0-9a-f]{40,64})\n", output)
    return {sha: _fingerprint(diff) for sha, diff in zip(parts[1::2], parts[2::2], strict=True)}


def _fingerprint(diff: str) -> str:
    lines = _CHANGED_LINE.findall(diff)
    without_prose = [line for line in lines if not _PROSE.fullmatch(line[1:].strip())]
    # A change to nothing but prose keeps its prose, or all such changes to one file would look the same.
    if any(not line.startswith(("+++", "---")) for line in without_prose):
        lines = without_prose
    without_spaces = "\n".join("".join(line.split()) for line in lines)
    return hashlib.sha256(os.fsencode(without_spaces)).hexdigest()[:16]
