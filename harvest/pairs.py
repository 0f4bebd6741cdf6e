"""From history to candidate pairs. The filters look at content, never at a message."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

from taskmine.core.settings import FileClass, RepositorySettings
from taskmine.core.tree import Tree, is_within
from taskmine.mining.history import Commit, History
from taskmine.mining.repository import Repository
from taskmine.tasks.changes.classes import Classifier
from taskmine.tasks.rejection import Rejected

_RED_WINDOW = 5  # how many source changes after a commit of tests alone may be the one that turns them green


class _NeedsTree(Exception):
    pass


@dataclass(slots=True)
class Pair:
    """A commit and its first parent."""

    commit: Commit
    classes: dict[str, FileClass]
    earlier_tests: tuple[str, ...] = ()
    rejected: Rejected | None = None

    @property
    def id(self) -> str:
        """Made from the commit alone, so that every clone gives the same."""
        words = re.findall(r"[a-z][a-z0-9]*", re.sub(r"\S+://\S+|['`]", "", self.commit.title.lower()))
        return f"{'-'.join(words[:5])[:48].rstrip('-') or 'change'}-{self.commit.sha[:10]}"

    def paths(self, kind: FileClass) -> list[str]:
        return [path for path, own in self.classes.items() if own == kind]

    @property
    def lines(self) -> int:
        return sum(self.commit.lines[path] for path in self.paths("source"))

    @property
    def self_contained(self) -> bool:
        return {"source", "test"} <= set(self.classes.values())


@dataclass
class Miner:
    repository: Repository
    history: History
    settings: RepositorySettings
    folders: Sequence[str] = ()
    named: bool = False  # the user chose these commits, so each is taken as it is

    def pairs(self) -> list[Pair]:
        """Oldest first, with the rejected ones."""
        self._claimed: set[str] = set()
        found = self._along(self.history.mainline, top=True)
        return [pair for pair in found if not self.folders or self._in_folders(pair)]

    def _in_folders(self, pair: Pair) -> bool:
        return any(is_within(path, folder) for path in pair.paths("source") or pair.classes for folder in self.folders)

    def _pair(self, commit: Commit) -> Pair:
        classes = {path: kind for path in commit.lines if (kind := self._by_path(path))}
        if len(classes) < len(commit.lines):
            classify = Classifier(self.settings, lambda: self._both_trees(commit))
            classes = {path: classify(path) for path in commit.lines}
        return Pair(commit, classes)

    @cached_property
    def _by_path(self) -> Callable[[str], FileClass | None]:
        """The class of a path that is the same in every commit, since no tree has to be read for it."""

        def no_tree() -> Tree:
            raise _NeedsTree

        classify = Classifier(self.settings, no_tree)

        @cache
        def by_path(path: str) -> FileClass | None:
            with suppress(_NeedsTree):
                return classify(path)
            return None

        return by_path

    def _both_trees(self, commit: Commit) -> Tree:
        files = self.repository.files(commit.sha)
        return files if commit.lines.keys() <= files.keys() else self.repository.files(commit.parents[0]) | files

    def _along(self, chain: Sequence[str], top: bool = False) -> Iterator[Pair]:
        """The pairs on one line of first parents, and inside those of its merges that are not one change."""
        waiting: dict[str, int] = {}
        for sha in chain:
            pair = self._pair(self.history.commits[sha])
            self._claimed.add(sha)
            pair.earlier_tests = tuple(sorted(waiting))
            pair.rejected = self._filter(pair)
            if len(pair.commit.parents) > 1 and not self.named:
                before = len(self._claimed)
                branches = [self._branch(parent) for parent in pair.commit.parents[1:]]
                inner = [found for branch in branches for found in self._along(branch)]
                if not inner and not (top and pair.rejected):
                    pair.rejected = Rejected(
                        "duplicate", "This merge only brings in commits from elsewhere in history."
                    )
                elif self._is_several_changes(pair, branches, inner, top) or (
                    inner and not top and self._brought_in(pair.commit) > len(self._claimed) - before
                ):
                    pair.rejected = Rejected(
                        "split_merge", "This merge is not one change, so its commits were mined instead."
                    )
                    yield from inner
            if pair.paths("source"):
                waiting = {path: left - 1 for path, left in waiting.items() if left > 1 and path not in pair.classes}
            elif not self.named:
                waiting |= dict.fromkeys(pair.paths("test"), _RED_WINDOW)
            yield pair

    def _brought_in(self, merge: Commit) -> int:
        """Off the mainline, a merge can bring in its own branch and, with it, commits that are mined elsewhere."""
        return int(self.repository.run("rev-list", "--count", *merge.parents[1:], f"^{merge.parents[0]}", "--"))

    def _branch(self, tip: str) -> list[str]:
        """The first parents that a merge brings in, oldest first."""
        chain, commits = [], self.history.commits
        while tip in commits and tip not in self._claimed:
            chain.append(tip)
            tip = next(iter(commits[tip].parents), "")
        return chain[::-1]

    def _is_several_changes(self, merge: Pair, branches: list[list[str]], inner: list[Pair], top: bool) -> bool:
        if not inner:
            return False
        if merge.lines > self.settings.max_lines:
            return True
        whole = [pair for pair in inner if pair.self_contained]
        commits = [self.history.commits[sha] for branch in branches for sha in branch]
        forks = (parent for branch in branches if branch for parent in self.history.commits[branch[0]].parents[:1])
        # A release branch: it has tags, or merges of its own, or it goes on from where it was last merged.
        long_lived = (
            any(commit.sha in self.repository.tagged for commit in commits)
            or any(not self._syncs(commit) for commit in commits if len(commit.parents) > 1)
            or (top and any(fork not in self.history.whole_mainline for fork in forks))
        )
        sources = [set(pair.paths("source")) for pair in whole[:20]]
        unrelated = len(whole) > 1 and all(one.isdisjoint(other) for one, other in combinations(sources, 2))
        return unrelated or (long_lived and bool(whole))

    def _syncs(self, merge: Commit) -> bool:
        """Whether a merge only brings a branch up to date with the mainline."""
        return all(
            parent in self.history.whole_mainline or parent not in self.history.commits for parent in merge.parents[1:]
        )

    def _filter(self, pair: Pair) -> Rejected | None:
        kinds, lines, settings = set(pair.classes.values()), pair.lines, self.settings
        if not pair.commit.parents:
            return Rejected(
                "no_parent", "It is the first commit, or the edge of a shallow clone (`git fetch --unshallow`)."
            )
        if not pair.commit.readable:
            return Rejected("unreadable", "The clone lacks the content of a file that it changes.")
        if not kinds:
            return Rejected("no_change", "It changes no file.")
        if "source" not in kinds and not (self.named and "test" in kinds and kinds & {"config", "generated"}):
            if "test" in kinds:
                return Rejected("tests_only", "It changes tests but no source.")
            if kinds == {"docs"}:
                return Rejected("docs_only", "It changes only documentation.")
            return Rejected("config_only", "It changes configuration or generated files but no source.")
        if self.named:
            return None
        if "test" not in kinds and not pair.earlier_tests:
            return Rejected("no_tests", "It changes source but no test.")
        if lines < settings.min_lines:
            return Rejected("too_small", f"It changes {lines} source lines, and the least is {settings.min_lines}.")
        if lines > settings.max_lines:
            return Rejected("too_large", f"It changes {lines} source lines, and the most is {settings.max_lines}.")
        return None
