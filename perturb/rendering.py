"""Carrying out a plan on files, paths, test ids and a recipe."""

import re
from collections.abc import Iterator
from functools import cache, partial
from posixpath import commonpath

from taskmine.core.tree import File, Tree, ancestors, folder_of, join
from taskmine.languages.recipe import Recipe, TaskSetup
from taskmine.languages.running import file_of
from taskmine.perturb.analysis.codebase import Unit
from taskmine.perturb.analysis.modules import stem_of
from taskmine.perturb.analysis.other_files import kind_of, with_attributes
from taskmine.perturb.analysis.scopes import FromImport
from taskmine.perturb.planning import Plan, Planner
from taskmine.tasks.twins.text import Rewriter

_PARAMETER = re.compile(r"(?m)(:param +(?:\S+ +)?|:type +|[`*]|^ +)(\w+)(?=[:`*]| [(:])")


class Renderer:
    def __init__(self, planner: Planner, plan: Plan) -> None:
        self._code, self._sites, self.plan = planner.code, planner.sites, plan
        self._packages, self._names = planner.packages, plan.renaming.names
        self._units = {(unit.path, unit.file): unit for unit in planner.code.units}
        self.text = Rewriter(plan.renaming)
        # In packaging and tools' settings, the package's name has no other meaning.
        self._settings = Rewriter(plan.renaming.model_copy(update={"packages": planner.packages}))
        self._rewrite = {"string": cache(self.text.string), "prose": cache(self.text.prose)}
        self.file, self.path = cache(self._file), cache(self._path)

    def tree(self, tree: Tree) -> Tree:
        groups = {join(folder_of(self.plan.stems[stem]), "__init__.py"): File.of(b"") for stem in self.plan.regrouped}
        return {**groups, **self.files(tree)}

    def files(self, tree: Tree) -> Tree:
        return {self.path(path): self.file(path, file) for path, file in tree.items()}

    def _path(self, path: str) -> str:
        stems, name = self.plan.stems, path.rpartition("/")[2]
        if path in stems or path == ".":
            return stems.get(path, path)
        if path.endswith((".py", ".pyi")) and not name.startswith("__init__.") and stem_of(path) in stems:
            return stems[stem_of(path)] + path[path.rfind(".") :]
        # Such as `templates/PACKAGE/page.html`, which must change as the strings that name it do.
        home = next(folder for folder in ancestors(path) if folder in stems or folder == ".")
        return join(self.path(home), self.text.paths(f"{path.removeprefix(f'{home}/')}/").removesuffix("/"))

    def _file(self, path: str, file: File) -> File:
        data = file.read()
        if unit := self._units.get((path, file)):
            new = self._python(unit, data)
        elif (kind := kind_of(path, data)) == "inert":
            return file
        else:
            rewriters = {"document": self.text.prose, "settings": self._settings.paths, "template": self._template}
            rewrite = rewriters.get(kind, self.text.paths)
            new = rewrite(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        return file if new == data else File.of(new, file.mode)

    def _template(self, text: str) -> str:
        return self.text.paths(with_attributes(text, lambda name: self._names["member"].get(name, name)))

    def strings(self, unit: Unit, data: bytes) -> Iterator[tuple[int, int, str, str]]:
        """Each string and comment that changes, before and after."""
        for start, end, kind, function in unit.outline.texts:
            old = data[start:end].decode(errors="surrogateescape")
            new = self._settings.string(old) if unit.path.endswith("setup.py") else self._rewrite[kind](old)
            if function:
                new = _PARAMETER.sub(partial(self._parameter, function), new)
            if new != old and f"{unit.path} {old}" not in self.plan.kept_strings:
                yield start, end, old, new

    def _parameter(self, function: str, mention: re.Match[str]) -> str:
        """A docstring follows its own function, whose parameter may change where others of that name cannot."""
        declared = any(mention[2] in known.parameters for known in self._code.functions.get(function, ()))
        is_own = declared and self._sites.is_positional(function, mention[2])
        return mention[1] + self._names["local"][mention[2]] if is_own else mention[0]

    def _python(self, unit: Unit, data: bytes) -> bytes:
        edits = [(start, end, new) for start, end, _, new in self.strings(unit, data)]
        for (space, name), starts in self._sites.of[unit].items():
            new = self.plan.renaming.packages.get(name) or (self._names[space].get(name, name) if space else name)
            if new != name:
                edits += [(start, start + len(name.encode()), new) for start in starts]
        edits += [edit for statement in unit.outline.from_imports for edit in self._from(unit, statement)]
        pieces, position = list[bytes](), 0
        for start, end, new in sorted(set(edits)):
            pieces += (data[position:start], new.encode(errors="surrogateescape"))
            position = end
        return b"".join([*pieces, data[position:]])

    def _from(self, unit: Unit, statement: FromImport) -> Iterator[tuple[int, int, str]]:
        if not (stems := self._code.modules.module(unit.stem, statement.path)):
            return
        target, rest = self.path(stems[-1]), statement.path[len(stems) :]
        if statement.path[0].startswith("."):
            here, base = folder_of(self.path(unit.path)), self.path(stems[0])
            base = commonpath([here, target]) or base if unit.stem in self.plan.regrouped else base
            dots = "." * (1 + len(_below(here, base)))
        else:
            base, dots = self.path(ancestors(stems[-1])[len(stems) - 1]), ""
        yield statement.start, statement.end, dots + ".".join([*_below(target, base), *rest])

    def test_function(self, test: str) -> str:
        """What a test's id becomes, without its parameters, which only a run can tell."""
        names = test.partition("::")[2].partition("[")[0].split("::")
        new = [self._names["member" if at else "global"].get(name, name) for at, name in enumerate(names)]
        return "::".join([self.path(file_of(test)), *new])

    def setup(self, setup: TaskSetup) -> TaskSetup:
        recipe, string = setup.recipe, self._settings.string
        suites = [
            {
                "root": self.path(suite.root),
                "runner": suite.runner,
                "settings_file": suite.settings_file and self.path(suite.settings_file),
                "arguments": [*map(string, suite.arguments)],
                "variables": {name: string(value) for name, value in suite.variables.items()},
            }
            for suite in recipe.suites
        ]
        changes = {
            "suites": suites,
            "projects": [*map(self.path, recipe.projects)],
            "import_roots": [*map(self.path, recipe.import_roots)],
            "plugins": [*map(string, recipe.plugins)],
            "variables": {name: self.text.paths(value) for name, value in recipe.variables.items()},
            "prepare": recipe.prepare and self.text.paths(recipe.prepare),
            "service": recipe.service and self.text.paths(recipe.service),
        }
        return TaskSetup(
            setup.environment, Recipe.model_validate(dict(recipe) | changes), self.files(setup.runner_settings)
        )


def _below(path: str, folder: str) -> list[str]:
    return [] if path == folder else path.removeprefix(f"{folder}/").split("/")
