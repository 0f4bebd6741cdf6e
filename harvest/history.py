"""Reading the part of a repository's history that a harvest looks at.

The mainline is the current branch followed by first parents only, so a merged branch is one step on it.
"""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from datetime import date, datetime, time, timezone
from functools import partial

from taskmine.core.errors import InputError
from taskmine.mining.commits import LINE_COUNTS, PATHS_ONLY, Commit, read_commits
from taskmine.mining.git_commands import read_in_parallel
from taskmine.mining.repository import Repository

_DEFAULT_COMMIT_COUNT = 200
_MERGES_PER_COMMAND = 1000


@dataclass(frozen=True)
class History:
    """The commits that a harvest looks at."""

    chosen: list[str]  # These are the hashes of the mainline range, or of the commits named by the user, oldest first.
    commits: dict[str, Commit]  # This has the chosen commits and, for a range, all that its merges bring in.
    mainline: Set[str] = frozenset()  # This is the whole mainline, back to the first commit.
    sync_merges: Set[str] = frozenset()  # These merges only bring a branch up to date with the mainline.


def scan_range(repository: Repository, last: int | None, since: date | None) -> History:
    """Read the `last` mainline commits, or those made `since` a day, or the shorter range if both are given.

    With neither, the latest 200 are read. Raises InputError if the current branch has no commit.
    """
    if not repository.resolve("HEAD"):
        raise InputError(f"{repository.name} has no commits on its current branch; check out the branch to mine.")
    listing = repository.run("rev-list", "--first-parent", "--timestamp", "HEAD", "--").split()
    timestamps = listing[::2]
    shas = listing[1::2]
    count = _range_length(timestamps, last, since)
    revisions = [shas[0]]
    if count < len(shas):
        revisions.append(f"^{shas[count]}")
    mainline = frozenset(shas)
    parents = _read_parents(repository, revisions)
    merges = [sha for sha in parents if len(parents[sha]) > 1]
    sync_merges = {sha for sha in merges if _only_syncs(sha, parents, mainline)}
    reads: list[Callable[[], dict[str, Commit]]] = [partial(read_commits, repository, ["--no-merges", *revisions])]
    reads += _batched_reads(repository, [sha for sha in merges if sha not in sync_merges], LINE_COUNTS)
    # A merge that only syncs is never a task, and counting its lines can take most of a scan's time.
    reads += _batched_reads(repository, [sha for sha in merges if sha in sync_merges], PATHS_ONLY)
    return History(shas[:count][::-1], read_in_parallel(reads), mainline, sync_merges)


def read_named_commits(repository: Repository, names: Sequence[str]) -> History:
    """Read the commits that the user named by hash, tag or branch. Raises InputError if a name is unknown."""
    commits = {}
    for name in names:
        sha = repository.resolve(name)
        if not sha:
            raise InputError(f"{repository.name} has no commit {name}; check the hash, or fetch it first.")
        commits[sha] = read_commits(repository, [f"{sha}^!"])[sha]
    return History(sorted(commits, key=lambda sha: (commits[sha].time, sha)), commits)


def _range_length(timestamps: Sequence[str], last: int | None, since: date | None) -> int:
    """Return how many mainline commits to read, given their timestamps with the newest first."""
    if not since:
        return last or _DEFAULT_COMMIT_COUNT
    cutoff = datetime.combine(since, time(), timezone.utc).timestamp()
    # Commit times need not be in order, so the range reaches back to the oldest commit that is recent enough.
    recent = (position for position, seconds in enumerate(timestamps, 1) if int(seconds) >= cutoff)
    count = max(recent, default=0)
    return min(count, last) if last else count


def _read_parents(repository: Repository, revisions: Sequence[str]) -> dict[str, list[str]]:
    """Return the parents of every commit in a range, by its hash."""
    parents = {}
    for line in repository.run("rev-list", "--parents", *revisions, "--").splitlines():
        sha, *its_parents = line.split()
        parents[sha] = its_parents
    return parents


def _only_syncs(merge: str, parents: dict[str, list[str]], mainline: Set[str]) -> bool:
    """Return whether a merge on a branch brings in nothing but commits that the mainline already has.

    `parents` covers the scanned range. Whatever lies outside that range was in the mainline before the range began.
    """
    if merge in mainline:
        return False
    return all(parent in mainline or parent not in parents for parent in parents[merge][1:])


def _batched_reads(
    repository: Repository, shas: Sequence[str], detail: Sequence[str]
) -> list[Callable[[], dict[str, Commit]]]:
    """Return functions that between them read some commits, each taking as many as fit on a command line."""
    batches = (shas[first : first + _MERGES_PER_COMMAND] for first in range(0, len(shas), _MERGES_PER_COMMAND))
    return [partial(read_commits, repository, ["--no-walk", *batch], detail) for batch in batches]
