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

# This matches three kinds of line in a diff: file names, added or removed lines, and a binary file's content ids.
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
    """A detector of commits that repeat an earlier change, as a cherry-pick does.

    Commits are compared by fingerprint, which is a hash of the change that a commit makes to the source. The first
    commit registered with a fingerprint is the original, and any later commit with that fingerprint is a duplicate.
    """

    def __init__(self, originals: dict[str, str] | None = None) -> None:
        """Create a detector. `originals` maps the fingerprint of each existing task to that task's id."""
        self._originals = dict(originals or {})

    def register(self, candidate_id: str, fingerprint: str) -> Rejected | None:
        """Remember a commit's fingerprint (the hash of its change), and check whether the commit is a duplicate.

        Return a "duplicate" rejection if the fingerprint is already registered under another id, and otherwise None.
        """
        original = self._originals.setdefault(fingerprint, candidate_id)
        if original == candidate_id:
            return None
        return Rejected("duplicate", f"It is the same change as {original}.")


def fingerprints(repository: Repository, pairs: Sequence[Pair]) -> dict[str, str]:
    """Return a dict that maps the hash of each commit in `pairs` to its fingerprint.

    A fingerprint is a hash of the changed source files' paths and of their added and removed lines. Line numbers,
    spacing, `#` comment lines and tests are ignored, so that a cherry-pick has the same fingerprint as its original.
    """
    return read_in_parallel(partial(_fingerprint_batch, repository, batch) for batch in _batches(pairs))


def possible_duplicates(pairs: Sequence[Pair]) -> list[Pair]:
    """Return the commits in `pairs` that might repeat one another's change, in their original order.

    A commit is returned if another commit in `pairs` edits exactly the same set of source files. The rest cannot be
    duplicates, so a caller that is only looking for duplicates need not read their diffs.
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
    """Split the commits in `pairs` into batches that one git command can diff quickly.

    A batch changes at most 100 source files, unless a single commit changes more than that.
    """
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
    """Diff all the commits in `batch` with one git command, and compute a fingerprint (a hash) of each diff.

    Return a dict that maps each commit's hash to its fingerprint.
    """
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
