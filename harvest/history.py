"""Reading the part of a repository's history that a harvest looks at.

The "mainline" is the chain of commits that is reached from HEAD by following only first parents. A merged branch
therefore appears on the mainline as a single merge commit.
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

    chosen: list[str]  # The hashes of the selected mainline commits, or of the commits the user named, oldest first.
    commits: dict[str, Commit]  # By hash: the chosen commits and, unless the user named them, those they merge in.
    mainline: Set[str] = frozenset()  # This is the whole mainline, back to the first commit.
    sync_merges: Set[str] = frozenset()  # These merges only bring a branch up to date with the mainline.


def scan_range(repository: Repository, last: int | None, since: date | None) -> History:
    """Read the recent commits of the current branch, together with the commits that they merge in.

    `last` is how many commits to go back, following first parents only. `since` is the earliest day to go back to. If
    both are given, the shorter range is read. With neither, the latest 200 commits are read. Raises InputError if the
    current branch has no commit.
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
    """Return how many of a branch's newest commits to read, given the `--last` and `--since` options.

    `timestamps` has the Unix time of each commit on the branch, newest first. If both options are given, the smaller
    count wins. With neither, the count is 200.
    """
    if not since:
        return last or _DEFAULT_COMMIT_COUNT
    cutoff = datetime.combine(since, time(), timezone.utc).timestamp()
    # Commit times need not be in order, so the range reaches back to the oldest commit that is recent enough.
    recent = (position for position, seconds in enumerate(timestamps, 1) if int(seconds) >= cutoff)
    count = max(recent, default=0)
    return min(count, last) if last else count


def _read_parents(repository: Repository, revisions: Sequence[str]) -> dict[str, list[str]]:
    """Return a dict that maps the hash of each commit in the range `revisions` to the hashes of its parents."""
    parents = {}
    for line in repository.run("rev-list", "--parents", *revisions, "--").splitlines():
        sha, *its_parents = line.split()
        parents[sha] = its_parents
    return parents


def _only_syncs(merge: str, parents: dict[str, list[str]], mainline: Set[str]) -> bool:
    """Return whether a merge commit only brings a side branch up to date with the main branch.

    `mainline` holds the hashes of the main branch's commits. `parents` maps each commit in the harvested range to its
    parents. Any commit outside that range is older, and counts as part of the main branch.
    """
    if merge in mainline:
        return False
    return all(parent in mainline or parent not in parents for parent in parents[merge][1:])


def _batched_reads(
    repository: Repository, shas: Sequence[str], detail: Sequence[str]
) -> list[Callable[[], dict[str, Commit]]]:
    """Return functions that together read the commits in `shas`, in batches that fit on a command line.

    `detail` has the `git log` options that say how much to read about each changed file.
    """
    batches = (shas[first : first + _MERGES_PER_COMMAND] for first in range(0, len(shas), _MERGES_PER_COMMAND))
    return [partial(read_commits, repository, ["--no-walk", *batch], detail) for batch in batches]
