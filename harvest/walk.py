"""Walking a history to find its pairs, and deciding whether each merge is mined whole or commit by commit."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations

from taskmine.core.settings import RepositorySettings
from taskmine.mining.commits import Commit
from taskmine.mining.filters import filter_rejection
from taskmine.mining.history import History
from taskmine.mining.pairs import CommitClassifier, Pair
from taskmine.mining.repository import Repository
from taskmine.tasks.rejection import Rejected

_RED_TEST_WINDOW = 5  # Any of this many source changes after a commit of tests alone may be what turns them green.
_MAX_COMMITS_COMPARED = 20


def find_pairs(
    repository: Repository, history: History, settings: RepositorySettings, named_by_user: bool
) -> list[Pair]:
    """Return the pairs in a history, oldest first, with the rejected ones among them.

    If the user named the commits, each is taken as it is: no merge is split, and no earlier tests are looked for.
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
        """Yield the pairs on one line of first parents, and those inside any of its merges that has to be split."""
        # This has the test files that were committed without source, and for how many more changes each is remembered.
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
        """Reject a merge unless it is one new change, and return the pairs inside it that are to be mined instead."""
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
        """Return the line of first parents that ends at `tip`, oldest first, as far back as it is new to this walk."""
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
        """Return whether a merge is too large for one task, joins unrelated fixes, or brings in a release branch."""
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
        """Return whether a merged branch has tags, or merges of its own, or goes on from where it was last merged."""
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
