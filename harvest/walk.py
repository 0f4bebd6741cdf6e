"""Walking a history to list the commits that may become tasks.

This also decides whether a merged branch is treated as one change, or mined commit by commit.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations

from taskmine.core.settings import RepositorySettings
from taskmine.mining.commits import Commit
from taskmine.mining.filters import filter_rejection
from taskmine.mining.history import History
from taskmine.mining.pairs import CommitClassifier, Pair
from taskmine.mining.repository import Repository
from taskmine.tasks.rejection import Rejected

_RED_TEST_WINDOW = 5  # If tests are committed alone, this many later source changes are each tried as their fix.
_MAX_COMMITS_COMPARED = 20


def find_pairs(
    repository: Repository, history: History, settings: RepositorySettings, named_by_user: bool
) -> list[Pair]:
    """Return the commits of `history` as `Pair` objects (a commit with its first parent), oldest first.

    A commit that cannot become a task has a reason in its `rejected` field. If a merge holds several changes, the
    merged commits are returned too.

    `named_by_user` means that the user chose the commits with `--commit`. Only those commits are then returned, and
    their `earlier_tests` fields stay empty.
    """
    classifier = CommitClassifier(repository, settings)
    if not named_by_user:
        return list(_HistoryWalk(repository, history, settings, classifier).pairs_along(history.chosen))
    pairs = []
    for sha in history.chosen:
        pair = Pair(history.commits[sha], classifier.classes(history.commits[sha]))
        pair.rejected = filter_rejection(pair, settings, named_by_user=True)
        pairs.append(pair)
    return pairs


class _HistoryWalk:
    """One walk over a range of history, which visits each commit once so that no change is mined twice."""

    def __init__(
        self, repository: Repository, history: History, settings: RepositorySettings, classifier: CommitClassifier
    ) -> None:
        self._repository = repository
        self._history = history
        self._settings = settings
        self._classifier = classifier
        self._visited: set[str] = set()

    def pairs_along(self, shas: Sequence[str]) -> Iterator[Pair]:
        """Yield a `Pair` (a commit with its first parent) for each commit in `shas`, including rejected commits.

        `shas` is oldest first, and each commit is the first parent of the next. If a merge holds several changes, the
        merged commits are yielded just before the merge.
        """
        # The keys are test files that were committed without any source change. Each value is the number of further
        # source changes for which that file is remembered.
        waiting_tests: dict[str, int] = {}
        for sha in shas:
            self._visited.add(sha)
            commit = self._history.commits[sha]
            pair = Pair(commit, self._classifier.classes(commit), earlier_tests=tuple(sorted(waiting_tests)))
            pair.rejected = filter_rejection(pair, self._settings, named_by_user=False)
            if len(commit.parents) > 1:
                yield from self._settle_merge(pair)
            if pair.paths("source"):
                waiting_tests = {
                    path: left - 1 for path, left in waiting_tests.items() if left > 1 and path not in pair.classes
                }
            else:
                waiting_tests |= dict.fromkeys(pair.paths("test"), _RED_TEST_WINDOW)
            yield pair

    def _settle_merge(self, merge: Pair) -> list[Pair]:
        """Decide whether to split `merge`, and return the merged commits to mine in its place.

        The list is empty if the merge is not split. `merge.rejected` is set if the merge is split, or if all the merged
        commits appear elsewhere in the history.
        """
        on_mainline = merge.commit.sha in self._history.mainline
        visited_before = len(self._visited)
        branches = [self._unvisited_branch(tip) for tip in merge.commit.parents[1:]]
        inner: list[Pair] = []
        for branch in branches:
            inner += self.pairs_along(branch)
        if not inner:
            # On the mainline, a reason that the filters have already given is the more useful one.
            if not (on_mainline and merge.rejected):
                merge.rejected = Rejected("duplicate", "This merge only brings in commits from elsewhere in history.")
            return []
        # Off the mainline, a merge can bring in its own branch and, along with it, commits that are mined elsewhere.
        newly_visited = len(self._visited) - visited_before
        if self._is_several_changes(merge, branches, inner) or (
            not on_mainline and self._count_merged_commits(merge.commit) > newly_visited
        ):
            merge.rejected = Rejected("split_merge", "This merge is not one change, so its commits were mined instead.")
            return inner
        return []

    def _unvisited_branch(self, tip: str) -> list[str]:
        """Return the hashes of the unvisited commits on the branch that ends at `tip`, oldest first.

        The method follows first parents back from `tip`, until it meets a visited commit or leaves `self._history`.
        """
        commits = self._history.commits
        branch = []
        sha = tip
        while sha in commits and sha not in self._visited:
            branch.append(sha)
            if not commits[sha].parents:
                break
            sha = commits[sha].parents[0]
        return branch[::-1]

    def _count_merged_commits(self, merge: Commit) -> int:
        return int(self._repository.run("rev-list", "--count", *merge.parents[1:], f"^{merge.parents[0]}", "--"))

    def _is_several_changes(self, merge: Pair, branches: list[list[str]], inner: list[Pair]) -> bool:
        """Return whether a merge holds several changes, and so should be split into its commits.

        Here a fix is a merged commit that changes both source and tests. A merge is split in three cases:

        - The merge changes too many lines for one task.
        - The merge has several fixes, and no two fixes share a source file.
        - The merge has a fix, and comes from a release branch.

        `branches` has the commit hashes of each merged branch. `inner` has the merged commits.
        """
        if merge.lines > self._settings.max_lines:
            return True
        fixes = [pair for pair in inner if pair.changes_source_and_tests]
        if not fixes:
            return False
        sources = [set(pair.paths("source")) for pair in fixes[:_MAX_COMMITS_COMPARED]]
        if len(fixes) > 1 and all(one.isdisjoint(other) for one, other in combinations(sources, 2)):
            return True
        return self._is_release_branch(merge.commit, branches)

    def _is_release_branch(self, merge: Commit, branches: list[list[str]]) -> bool:
        """Return whether `merge` brings in a long-lived branch, such as a release branch, and not a topic branch.

        `branches` has the commit hashes of each merged branch, oldest first. Any one of three signs is enough: a commit
        on the branch is tagged, other work was merged into the branch, or the branch was merged before and has
        continued since.
        """
        history = self._history
        for sha in chain.from_iterable(branches):
            if sha in self._repository.tagged_commits:
                return True
            if len(history.commits[sha].parents) > 1 and sha not in history.sync_merges:
                return True
        if merge.sha not in history.mainline:
            return False
        # A topic branch forks from the mainline. A branch that was merged before forks from its own earlier tip.
        oldest_commits = (history.commits[branch[0]] for branch in branches if branch)
        return any(commit.parents and commit.parents[0] not in history.mainline for commit in oldest_commits)
