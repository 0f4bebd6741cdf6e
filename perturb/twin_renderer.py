"""Applies a twin's new names to everything that a task holds: its files, paths, test ids and test commands."""

from collections.abc import Iterator
from functools import cache

from taskmine.core.tree import File, Tree, folder_of, join
from taskmine.languages.python import testcode
from taskmine.languages.recipe import Recipe, Suite, TaskSetup
from taskmine.languages.run_records import file_of
from taskmine.perturb.analysis.codebase import PythonFile
from taskmine.perturb.analysis.other_files import kind_of_file
from taskmine.perturb.analysis.templates import rename_attributes
from taskmine.perturb.renamed_paths import PathRenamer
from taskmine.perturb.renamed_source import ChangedText, SourceRenamer
from taskmine.perturb.renaming_plan import RenamingPlan, RenamingPlanner
from taskmine.tasks.twins.text import TextRenamer


class TwinRenderer:
    """Converts a task's files, paths, test ids and test commands to those of its twin (a renamed copy)."""

    def __init__(self, planner: RenamingPlanner, plan: RenamingPlan) -> None:
        self.plan = plan
        self.text = TextRenamer(plan.renaming)
        # In packaging files and tools' settings, a package's name has no other meaning, so it is always replaced.
        self._settings_text = TextRenamer(plan.renaming.model_copy(update={"packages": planner.packages}))
        self._paths = PathRenamer(plan.new_stems, self.text)
        self._source = SourceRenamer(planner, plan, self._paths, self.text, self._settings_text)
        self._python_files = {(source.path, source.file): source for source in planner.code.python_files}
        self._renamed_file = cache(self._rename_file)

    def path(self, path: str) -> str:
        """Return the path that a file or folder of the original task has in the twin."""
        return self._paths.rename(path)

    def tree(self, tree: Tree) -> Tree:
        """Return a whole repository with its files renamed, and an empty `__init__.py` in each new sub-package."""
        subpackages = {folder_of(self.plan.new_stems[stem]) for stem in self.plan.moved_modules}
        init_files = {join(folder, "__init__.py"): File.of(b"") for folder in subpackages}
        return {**init_files, **self.files(tree)}

    def files(self, tree: Tree) -> Tree:
        """Return the files of `tree` at their new paths, with the names in their contents changed. No file is added."""
        return {self.path(path): self._renamed_file(path, file) for path, file in tree.items()}

    def changed_texts(self, source: PythonFile) -> Iterator[ChangedText]:
        """Yield the strings, docstrings and comments that the renaming changes in the file `source`."""
        return self._source.changed_texts(source, source.file.read())

    def _rename_file(self, path: str, file: File) -> File:
        data = file.read()
        if (path, file) in self._python_files:
            new_data = self._source.rename(self._python_files[path, file], data)
        else:
            new_data = self._rename_other_file(path, data)
        if new_data == data:
            return file
        return File.of(new_data, file.mode)

    def _rename_other_file(self, path: str, data: bytes) -> bytes:
        """Return the twin's version of `data`, the contents of a non-Python file such as a document or a template."""
        kind = kind_of_file(path, data)
        if kind == "untouched":
            return data
        text = data.decode(errors="surrogateescape")
        if kind == "document":
            text = self.text.prose(text)
        elif kind == "settings":
            text = self._settings_text.paths(text)
        elif kind == "template":
            text = self.text.paths(rename_attributes(text, self.plan.renaming.names["member"]))
        else:
            text = self.text.paths(text)
        return text.encode(errors="surrogateescape")

    def test_function(self, test: str) -> str:
        """Convert an original test id to the twin's id, and drop any parameters in brackets.

        For example, `test_a.py::test_add[1]` might give `test_b.py::test_sum`. The parameters are dropped because their
        new text is only known once the twin's tests have run.
        """
        names = self.plan.renaming.names
        top_name, *inner_names = testcode.test_name(test).split("::")
        parts = [self.path(file_of(test)), names["global"].get(top_name, top_name)]
        parts += [names["member"].get(name, name) for name in inner_names]
        return "::".join(parts)

    def setup(self, setup: TaskSetup) -> TaskSetup:
        """Return a copy of `setup`, which says how to run the original's tests, adapted to run the twin's tests.

        The environment stays the same. The paths, commands and test runner's settings files are renamed.
        """
        return TaskSetup(setup.environment, self._rename_recipe(setup.recipe), self.files(setup.runner_settings))

    def _rename_recipe(self, recipe: Recipe) -> Recipe:
        changes: dict[str, object] = {
            "suites": [self._rename_suite(suite) for suite in recipe.suites],
            "projects": [self.path(folder) for folder in recipe.projects],
            "import_roots": [self.path(folder) for folder in recipe.import_roots],
            "plugins": [self._settings_text.string(plugin) for plugin in recipe.plugins],
            "variables": {name: self.text.paths(value) for name, value in recipe.variables.items()},
        }
        if recipe.prepare:
            changes["prepare"] = self.text.paths(recipe.prepare)
        if recipe.service:
            changes["service"] = self.text.paths(recipe.service)
        return Recipe.model_validate(dict(recipe) | changes)

    def _rename_suite(self, suite: Suite) -> Suite:
        settings_file = suite.settings_file
        if settings_file:
            settings_file = self.path(settings_file)
        return Suite(
            root=self.path(suite.root),
            runner=suite.runner,
            settings_file=settings_file,
            arguments=tuple(self._settings_text.string(argument) for argument in suite.arguments),
            variables={name: self._settings_text.string(value) for name, value in suite.variables.items()},
        )
