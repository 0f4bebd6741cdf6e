"""Pairing a commit with its first parent, and labelling each changed file as source, test and so on.

The commit is the fix of a possible task, and the parent is the task's starting code.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from taskmine.core.settings import FileClass, RepositorySettings
from taskmine.core.tree import Tree
from taskmine.mining.commits import Commit
from taskmine.mining.repository import Repository
from taskmine.tasks.changes.classes import FileClassifier
from taskmine.tasks.rejection import Rejected


@dataclass(slots=True)
class Pair:
    """A commit and its first parent, seen as the fix and the starting code of a possible task.

    `rejected` says why the commit cannot become a task. It is None while the commit is still a candidate.
    """

    commit: Commit
    classes: dict[str, FileClass]  # This maps each changed path to its kind of file, such as "source" or "test".
    earlier_tests: tuple[str, ...] = ()  # Test files that were committed shortly before, and may still be failing.
    rejected: Rejected | None = None

    @property
    def id(self) -> str:
        """Return the task's id, such as `fix-the-order-export-3f2a9c01de`. Every clone gives a commit the same id."""
        title = re.sub(r"\S+://\S+|['`]", "", self.commit.title.lower())  # This drops URLs, and makes "don't" one word.
        words = re.findall(r"[a-z][a-z0-9]*", title)
        slug = "-".join(words[:5])[:48].rstrip("-")
        return f"{slug or 'change'}-{self.commit.sha[:10]}"

    def paths(self, file_class: FileClass) -> list[str]:
        """Return the paths of the commit's changed files that are of one kind, such as "source" or "test"."""
        return [path for path, its_class in self.classes.items() if its_class == file_class]

    @property
    def lines(self) -> int:
        """Return how many lines of source the commit adds and deletes."""
        return sum(self.commit.lines[path] for path in self.paths("source"))

    @property
    def changes_source_and_tests(self) -> bool:
        """Return whether the commit changes both source and tests."""
        return {"source", "test"} <= set(self.classes.values())


class _TreeNeededError(Exception):
    """Raised when a file's kind (source, test and so on) cannot be told without seeing the commit's other files."""


def _refuse_tree() -> Tree:
    raise _TreeNeededError


class CommitClassifier:
    """Labels each file that a commit changes as source, test, docs, config or generated.

    Most files are labelled from their paths alone. The commit's full file tree is read only when a path is not enough.
    """

    def __init__(self, repository: Repository, settings: RepositorySettings) -> None:
        self._repository = repository
        self._settings = settings
        self._without_tree = FileClassifier(settings, _refuse_tree)
        self._class_from_path = cache(self._try_path_alone)

    def classes(self, commit: Commit) -> dict[str, FileClass]:
        """Return a dict that maps each path that `commit` changes to its kind of file, such as "source" or "test"."""
        classes = {}
        for path in commit.lines:
            file_class = self._class_from_path(path)
            if not file_class:
                return self._classes_from_tree(commit)
            classes[path] = file_class
        return classes

    def _try_path_alone(self, path: str) -> FileClass | None:
        """Return the kind of file at `path`, such as "source" or "test", or None if the path alone does not tell."""
        with suppress(_TreeNeededError):
            return self._without_tree(path)
        return None

    def _classes_from_tree(self, commit: Commit) -> dict[str, FileClass]:
        classify = FileClassifier(self._settings, lambda: self._tree_with_deleted_files(commit))
        return {path: classify(path) for path in commit.lines}

    def _tree_with_deleted_files(self, commit: Commit) -> Tree:
        files = self._repository.files(commit.sha)
        if commit.lines.keys() <= files.keys():
            return files
        return self._repository.files(commit.parents[0]) | files
