"""A start and a fix, wherever they came from, split into tests and solution."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree, ancestors, changed
from taskmine.languages import code
from taskmine.languages.parsed import Definition
from taskmine.languages.running import file_of
from taskmine.languages.search import ChangeUnderTest
from taskmine.tasks.changes.classes import Classifier
from taskmine.tasks.rules.overlay import overlay


@dataclass
class Change:
    start: Tree
    fix: Tree
    settings: RepositorySettings
    day: date | None = None
    earlier_tests: Sequence[str] = ()  # test files that were committed just before, and may still be red
    last_tag: Callable[[], str | None] = lambda: None
    past_files: Callable[[tuple[str, ...]], Iterable[tuple[str, File]]] = lambda patterns: ()
    repository: str = ""

    @cached_property
    def classify(self) -> Classifier:
        return Classifier(self.settings, lambda: {**self.start, **self.fix})

    @cached_property
    def paths(self) -> list[str]:
        return changed(self.start, self.fix)

    @cached_property
    def source_paths(self) -> list[str]:
        return [path for path in self.paths if self.classify(path) == "source"]

    @cached_property
    def test_paths(self) -> list[str]:
        return [path for path in self.paths if self.classify.is_test(path)]

    @cached_property
    def hidden(self) -> Tree:
        return {path: self.fix[path] for path in self.test_paths if path in self.fix}

    @cached_property
    def deleted_tests(self) -> list[str]:
        return [path for path in self.test_paths if path not in self.fix]

    @cached_property
    def touched_modules(self) -> list[str]:
        paths = sorted({*self.hidden, *self.earlier_tests} & self.fix.keys())
        return [path for path in paths if self.classify.is_test_module(path)]

    @property
    def touches_only_modules(self) -> bool:
        """If so, no other test file can tell the start's tests from the fix's."""
        return bool(self.touched_modules) and {*self.hidden, *self.earlier_tests} <= {*self.touched_modules}

    @cached_property
    def red(self) -> Tree:
        return overlay(self.start, self.hidden, self.deleted_tests)

    @property
    def subject(self) -> ChangeUnderTest:
        touched = sorted({*self.hidden, *self.touched_modules})
        facts = (self.settings, self.day, self.last_tag, self.past_files, self.repository)
        return ChangeUnderTest(self.start, self.fix, self.source_paths, touched, self.classify.is_test, *facts)

    def restored_paths(self) -> list[str]:
        """The fewest files and folders that cover every test file and nothing else."""
        everything = self.start.keys() | self.fix.keys()
        tests = {path for path in everything if self.classify.is_test(path)}
        mixed = {folder for path in everything - tests for folder in ancestors(path)}
        # A folder is only a test folder if a new file in it would be a test too.
        homes = (
            [f for f in ancestors(path) if f not in mixed and self.classify.is_test(f"{f}/_")] or [path]
            for path in tests
        )
        return sorted({folders[-1] for folders in homes})

    def definition(self, tree: Tree, test: str, path: str | None = None) -> Definition | None:
        file = tree.get(path or file_of(test))
        name = file and code.defined_as(test, file)
        return code.definitions(file_of(test), file)[name] if file and name else None

    def touched(self, test: str) -> bool:
        """Whether the fix added or edited this test. One that it inherits, or that a hook makes, is not edited."""
        if file_of(test) not in self.hidden:
            return False
        new, old = self.definition(self.fix, test), self.definition(self.start, test)
        return file_of(test) not in self.start or (new and new.text) != (old and old.text)

    def former_id(self, test: str) -> str | None:
        """The id that an unchanged old test had on the start, where it may have been in another file."""
        if not self.touched(test):
            return test
        if new := self.definition(self.fix, test):
            for path in self.test_paths:
                old = self.classify.is_test_module(path) and self.definition(self.start, test, path)
                if old and old.text == new.text:
                    return path + test.removeprefix(file_of(test))
        return None
