"""The code before a fix and after it, with the changed files split into tests and solution."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree, ancestors, differing_paths
from taskmine.languages import code
from taskmine.languages.parsed import Definition
from taskmine.languages.run_records import file_of
from taskmine.languages.search import ChangeUnderTest
from taskmine.tasks.changes.classes import FileClassifier
from taskmine.tasks.rules.overlay import overlay


@dataclass
class Change:
    """The files before a fix (`start`) and after it (`fix`), whether they came from git, folders or a stored task."""

    start: Tree
    fix: Tree
    settings: RepositorySettings
    day: date | None = None  # The fix was made on this day, so its dependencies are resolved as of then.
    earlier_tests: Sequence[str] = ()  # These test files were committed shortly before the fix, and may still be red.
    last_tag: Callable[[], str | None] = lambda: None  # This gives the latest version tag before the fix.
    # Given patterns for file names, this gives the versions of the matching files from the repository's history.
    past_files: Callable[[tuple[str, ...]], Iterable[tuple[str, File]]] = lambda patterns: ()
    repository: str = ""  # This is the path of the git repository, and is empty for a change from elsewhere.
    unavailable: tuple[str, ...] = ()  # The clone lacked the content of these submodules and files.

    @cached_property
    def classify(self) -> FileClassifier:
        """Return the classifier that says whether a file of either tree is source, a test or something else."""
        return FileClassifier(self.settings, lambda: {**self.start, **self.fix})

    @cached_property
    def paths(self) -> list[str]:
        """Return the sorted paths of all files that the fix adds, edits or deletes."""
        return differing_paths(self.start, self.fix)

    @cached_property
    def source_paths(self) -> list[str]:
        """Return the paths of the source files that the fix adds, edits or deletes."""
        return [path for path in self.paths if self.classify(path) == "source"]

    @cached_property
    def test_paths(self) -> list[str]:
        """Return the paths of the test files, fixtures included, that the fix adds, edits or deletes."""
        return [path for path in self.paths if self.classify.is_test(path)]

    @cached_property
    def hidden_tests(self) -> Tree:
        """Return the test files that the fix adds or edits, which become the task's hidden tests."""
        return {path: self.fix[path] for path in self.test_paths if path in self.fix}

    @cached_property
    def deleted_tests(self) -> list[str]:
        """Return the paths of the test files that the fix deletes."""
        return [path for path in self.test_paths if path not in self.fix]

    @cached_property
    def touched_modules(self) -> list[str]:
        """Return the paths of the test files that were added or edited, without fixtures and helpers.

        Edits by the fix count, and so do edits committed shortly before the fix (`earlier_tests`).
        """
        paths = sorted({*self.hidden_tests, *self.earlier_tests} & self.fix.keys())
        return [path for path in paths if self.classify.is_test_module(path)]

    @property
    def touches_only_modules(self) -> bool:
        """Return whether at least one test file was added or edited, and none of them is a fixture or helper.

        If so, running those files is enough to show whether the fix's tests fail on the start.
        """
        return bool(self.touched_modules) and {*self.hidden_tests, *self.earlier_tests} <= {*self.touched_modules}

    @cached_property
    def red_tree(self) -> Tree:
        """Return the code before the fix, but with the fix's test files. The new tests should fail on this tree."""
        return overlay(self.start, self.hidden_tests, self.deleted_tests)

    @property
    def under_test(self) -> ChangeUnderTest:
        """Return the facts about this change that are needed to find an environment in which its tests run."""
        return ChangeUnderTest(
            start=self.start,
            fix=self.fix,
            changed_source=self.source_paths,
            touched_tests=sorted({*self.hidden_tests, *self.touched_modules}),
            is_test=self.classify.is_test,
            settings=self.settings,
            day=self.day,
            last_tag=self.last_tag,
            past_files=self.past_files,
            repository=self.repository,
        )

    def restored_paths(self) -> list[str]:
        """Return the paths at which grading undoes an attempt's edits, which together cover every test file.

        A folder that holds only tests is given in place of its files, as in `["pkg/a_test.go", "tests"]`.
        """
        all_paths = self.start.keys() | self.fix.keys()
        test_files = {path for path in all_paths if self.classify.is_test(path)}
        mixed_folders: set[str] = set()
        for path in all_paths - test_files:
            mixed_folders.update(ancestors(path))

        def widest_cover(path: str) -> str:
            for folder in reversed(ancestors(path)):
                # A folder is only a test folder if a new file in it, here called `_`, would be a test too.
                if folder not in mixed_folders and self.classify.is_test(f"{folder}/_"):
                    return folder
            return path

        return sorted({widest_cover(path) for path in test_files})

    def definition(self, tree: Tree, test: str, path: str | None = None) -> Definition | None:
        """Return the function in `tree` that defines the test with the id `test`, or None if it is not found.

        The function is looked for in the file at `path`, which by default is the file named in the test's id.
        """
        file = tree.get(path or file_of(test))
        if not file:
            return None
        name = code.definition_key(test, file)
        if not name:
            return None
        return code.definitions(file_of(test), file)[name]

    def touched(self, test: str) -> bool:
        """Return whether the fix added or edited the test with the id `test`.

        The result is True for every test in a new file. In an existing file, the test's function is compared before and
        after the fix. An inherited or generated test has no function in that file, and so gives False.
        """
        path = file_of(test)
        if path not in self.hidden_tests:
            return False
        if path not in self.start:
            return True
        return self._text_of(self.fix, test) != self._text_of(self.start, test)

    def former_id(self, test: str) -> str | None:
        """Return the id that a test had before the fix, or None if the fix added the test or changed its code.

        `test` is the id after the fix. The two ids differ only if the fix moved the test to another file.
        """
        if not self.touched(test):
            return test
        text = self._text_of(self.fix, test)
        if text is None:
            return None
        for path in self.test_paths:
            if self.classify.is_test_module(path) and self._text_of(self.start, test, path) == text:
                return path + test.removeprefix(file_of(test))
        return None

    def _text_of(self, tree: Tree, test: str, path: str | None = None) -> bytes | None:
        """Return the source of the function in `tree` that defines the test with the id `test`, or None if none does.

        The function is looked for in the file at `path`, which by default is the file named in the test's id.
        """
        definition = self.definition(tree, test, path)
        return definition.text if definition else None
