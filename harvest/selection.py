"""Choosing the commits that a harvest looks at, and listing them for a dry run, which runs no tests."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain
from posixpath import normpath

from taskmine.core.errors import InputError
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import Tree, is_within
from taskmine.mining.duplicates import DuplicateDetector, fingerprints, possible_duplicates
from taskmine.mining.history import History, read_named_commits, scan_range
from taskmine.mining.pairs import Pair
from taskmine.mining.repository import Repository
from taskmine.mining.summary import CommitListing
from taskmine.mining.walk import find_pairs
from taskmine.tasks.changes.classes import FileClassifier

log = logging.getLogger("taskmine")


@dataclass(frozen=True)
class CommitSelection:
    """The options of `taskmine harvest` that choose commits: `--last`, `--since`, `--commit` and `--path`."""

    last: int | None = None
    since: date | None = None
    commits: Sequence[str] = ()
    paths: Sequence[str] = ()

    def pairs(self, repository: Repository, settings: RepositorySettings) -> list[Pair]:
        """Return the commits that these options select, oldest first, each paired with its first parent.

        Commits that cannot become tasks are included, with their `rejected` field set. Raises InputError if the options
        conflict, if they name a commit or folder that does not exist, or if the repository has no tests.
        """
        history = self._read_history(repository)
        newest_tree = repository.files(history.chosen[-1] if history.chosen else "HEAD")
        folders = [normpath(path) for path in self.paths]
        for folder in folders:
            _require_folder(repository, folder, newest_tree, history)
        _require_tests(repository, newest_tree, settings)
        pairs = find_pairs(repository, history, settings, named_by_user=bool(self.commits))
        if folders:
            pairs = [pair for pair in pairs if _changes_one_of(folders, pair)]
        if _reaches_edge_of_shallow_clone(repository, history):
            log.info(
                "This clone is shallow, so its oldest commits are skipped; `git fetch --unshallow` brings the rest."
            )
        return pairs

    def _read_history(self, repository: Repository) -> History:
        if self.commits and (self.last or self.since):
            raise InputError("--commit cannot be combined with --last or --since; give one or the other.")
        if self.last is not None and self.last < 1:
            raise InputError("--last must be at least 1; leave it out for the default.")
        if self.commits:
            return read_named_commits(repository, self.commits)
        return scan_range(repository, self.last, self.since)


def dry_run(repository: Repository, pairs: Sequence[Pair]) -> list[CommitListing]:
    """List the commits in `pairs`, newest first, and say for each whether a harvest would try to make a task of it.

    If a commit repeats an earlier change, this function sets `rejected` on the commit's `Pair`. None of the
    repository's code is run.
    """
    suspects = possible_duplicates([pair for pair in pairs if not pair.rejected])
    fingerprint_of = fingerprints(repository, suspects)
    duplicates = DuplicateDetector()
    for pair in suspects:
        pair.rejected = duplicates.register(pair.id, fingerprint_of[pair.commit.sha])
    return [_listing(pair) for pair in reversed(pairs)]


def _listing(pair: Pair) -> CommitListing:
    return CommitListing(
        id=pair.id,
        commit=pair.commit.sha,
        date=pair.commit.committed_at.date().isoformat(),
        subject=pair.commit.subject,
        lines=pair.lines,
        candidate=not pair.rejected,
        reason=f"{pair.rejected.code}: {pair.rejected}" if pair.rejected else "",
        files=pair.classes,
    )


def _require_folder(repository: Repository, folder: str, tree: Tree, history: History) -> None:
    """Raise InputError unless `folder` exists in `tree`, or some commit in `history` changes a file inside it."""
    known_paths = chain(tree, *(commit.lines for commit in history.commits.values()))
    if not any(is_within(path, folder) for path in known_paths):
        raise InputError(f"{repository.name} has no folder {folder}; give --path from the repository's top.")


def _require_tests(repository: Repository, tree: Tree, settings: RepositorySettings) -> None:
    """Raise InputError unless `tree` has at least one file from which a test runner would collect tests."""
    classify = FileClassifier(settings, lambda: tree)
    if not any(map(classify.is_test_module, tree)):
        cure = "if it has some, list them under `files.test` in taskmine.yaml, or describe their runner under `junit`"
        raise InputError(f"{repository.name} has no tests that taskmine can run; {cure}.")


def _changes_one_of(folders: Sequence[str], pair: Pair) -> bool:
    """Return whether a commit changes a source file inside any of `folders`.

    If the commit changes no source file at all, its other changed files are considered instead.
    """
    paths = pair.paths("source")
    if not paths:
        paths = list(pair.classes)
    return any(is_within(path, folder) for path in paths for folder in folders)


def _reaches_edge_of_shallow_clone(repository: Repository, history: History) -> bool:
    if all(commit.parents for commit in history.commits.values()):
        return False
    return repository.run("rev-parse", "--is-shallow-repository").strip() == "true"
