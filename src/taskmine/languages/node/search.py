"""The set-ups to try for a change to JavaScript or TypeScript."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial

from taskmine.core.tree import Tree, ancestors, is_within, join
from taskmine.languages.node import managers, packages, registries, releases, runners
from taskmine.languages.node.locking import locked
from taskmine.languages.node.runtime import NodeRuntime
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.runtime import manifest_texts, recipe_of
from taskmine.languages.search import ChangeUnderTest, EnvironmentSearch, NoEnvironment, TrialProblems
from taskmine.sandbox.backends import REPO
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.volumes import InstallFailed

_MISSING = re.compile(
    r"""(?:Cannot find (?:module|package)|Failed to (?:resolve import|load url)) ['"]?((?:@[\w.-]+/)?\w[\w.-]*)"""
)
_UNBUILT = re.compile(
    r"Failed to resolve entry for package|(Cannot find|Failed to (resolve|load)) .*\b(dist|lib|build|out)\b"
)
_NEEDS_SCRIPTS = re.compile(
    r"\.node\b|bindings file|(?i:install(ed)? correctly|postinstall|not yet been initiali[sz]ed)"
)
_WANTED_BY_TOOLS = re.compile(r"Cannot find module '/opt/\S*node_modules/((?:@[\w.-]+/)?[\w.-]+)/")
_COMPILED = re.compile(rf"Cannot find module '{REPO}/(\S+)\.([cm]?)js'")


@dataclass(frozen=True)
class _Choice:
    node: str
    scripts: bool = False
    build: bool = False
    added: frozenset[str] = frozenset()  # packages that only the start depends on


class NodeSearch(EnvironmentSearch):
    def __init__(self, sandbox: Sandbox, subject: ChangeUnderTest) -> None:
        super().__init__(sandbox, subject)
        self._language = NodeRuntime()
        self._tree = subject.fix
        self._suites = self._find_suites()
        self._roots = sorted({packages.install_root(self._tree, suite.root) for suite in self._suites})
        self._own = {name: f for root in self._roots for name, f in packages.own_names(self._tree, root).items()}
        day, named = subject.day or date.today(), subject.settings.node
        usual, *self._other_nodes = [named] if named else releases.majors(self._tree, self._suites, day)
        self._choice = _Choice(usual)

    def _find_suites(self) -> list[Suite]:
        """Those of the touched tests, and the nearest that test each changed source file."""
        subject, tree = self.change, self._tree
        touched = [p for p in subject.touched_tests if runners.is_test_module(p, True, lambda: tree)]
        others = sorted(path for path in tree if runners.looks_like_test(path))
        homes = {path: suite for path in (*touched, *others) if (suite := runners.suite_of(tree, path))}
        by_root = {suite.root: suite for suite in reversed(homes.values())}
        paths = (*subject.touched_tests, *subject.changed_source)
        nearest = (next((f for f in ancestors(path) if f in by_root), None) for path in paths if path not in homes)
        roots = {*(homes[path].root for path in paths if path in homes), *nearest} - {None}
        return [by_root[root] for root in sorted(by_root) if root in roots] or list(by_root.values())[-1:]

    def first(self) -> TaskSetup:
        try:
            return self._setup(self._choice)
        except InstallFailed as failure:
            said, cure = managers.gist(str(failure)), "set `npm_registry` or `node`"
            raise NoEnvironment(f"The dependencies cannot be installed ({said}); {cure}.", str(failure)) from None

    def repair(self, symptoms: TrialProblems) -> TaskSetup | None:
        for choice in self._mends(symptoms):
            try:
                setup, self._choice = self._setup(choice), choice
                return setup
            except InstallFailed:
                continue
        return None

    def _mends(self, symptoms: TrialProblems) -> Iterator[_Choice]:
        choice, errors = self._choice, "\n".join(symptoms.errors)
        missing = set(_MISSING.findall("\n".join(symptoms.start_errors)))
        if gone := {name for names in self._dropped.values() for name in names if name in missing} - choice.added:
            yield replace(choice, added=choice.added | gone)
        unbuilt = _UNBUILT.search(errors) or self._own.keys() & _MISSING.findall(errors)
        if (unbuilt or symptoms.broken) and not choice.build and any(map(self._build, self._suites)):
            yield replace(choice, build=True)
        if not choice.scripts and _NEEDS_SCRIPTS.search(errors):
            yield replace(choice, scripts=True)
        while symptoms.broken and self._other_nodes:
            yield replace(choice, node=self._other_nodes.pop(0))

    def lacking(self, errors: Sequence[str]) -> str | None:
        for error in errors:
            for name in self._own.keys() & _WANTED_BY_TOOLS.findall(error):
                return f"The test tools need a release of `{name}`, the project itself, which an agent must not see."
            if any(f"{stem}.{kind}ts" in self._tree for stem, kind in _COMPILED.findall(error)):
                return "Its TypeScript tests only run once they are compiled; give the commands for that under `junit`."
            for name in _MISSING.findall(error):
                if name not in self._own and not any(f"/{name}" in f"/{path}" for path in self._tree):
                    return f"The tests import `{name}`, which no package.json declares; mine other commits."
        return None

    @cached_property
    def _dropped(self) -> dict[str, dict[str, str]]:
        """By folder, the dependencies that the fix removes."""
        folders = (folder for root in self._roots for folder in packages.installed_folders(self._tree, root))
        old, new = (partial(packages.dependencies, tree) for tree in (self.change.start, self._tree))
        return {
            folder: {name: spec for name, spec in old(folder).items() if name not in new(folder)} for folder in folders
        }

    def _build(self, suite: Suite) -> tuple[str, ...]:
        """The `build` scripts of the repository's packages that a suite needs, each after its own dependencies."""
        order: list[str] = []

        def visit(folder: str, above: tuple[str, ...]) -> None:
            if folder not in (*order, *above):
                for name in sorted(packages.dependencies(self._tree, folder).keys() & self._own.keys()):
                    visit(self._own[name], (*above, folder))
                order.append(folder)

        for folder in (*(f for f in self._own.values() if is_within(f, suite.root) and f != suite.root), suite.root):
            visit(folder, ())
        built = [f for f in order if "build" in packages.table(packages.package(self._tree, f).get("scripts"))]
        if built[1:] and packages.members(self._tree, built[-1]):  # a workspace's own script only calls the others
            built.pop()
        return tuple(f"cd {shlex.quote(f'./{folder}')} && npm run build --if-present" for folder in built)

    def _setup(self, choice: _Choice) -> TaskSetup:
        failures: list[InstallFailed] = []
        settings = self.change.settings
        trusted = all(packages.lock_of(self._tree, root) for root in self._roots)
        # The lock as it is; then brought in line with the manifests; then none at all.
        for keep, refresh in ((True, False), (True, True), (False, True))[0 if trusted and not choice.added else 1 :]:
            try:
                environment = self._environment(choice, keep)
                if refresh and environment.installs:
                    environment = locked(self._language, self.sandbox, environment, settings, self.change.day)
                environment = self._language.installed(self.sandbox, environment, settings)
            except InstallFailed as failure:
                failures.append(failure)
                continue
            suites = [s.model_copy(update={"build": (choice.build and self._build(s)) or None}) for s in self._suites]
            return TaskSetup(environment, recipe_of(suites, settings), self._runner_settings(choice))
        raise failures[0]

    def _runner_settings(self, choice: _Choice) -> Tree:
        folders = {folder for suite in self._suites for folder in ancestors(join(suite.root, "_"))}
        folders |= set(self._own.values()) if choice.build else set()
        paths = runners.settings_files(self._tree, folders)
        return {path: self._tree[path] for path in paths if path not in self.change.changed_source}

    def _environment(self, choice: _Choice, keep_locks: bool) -> Environment:
        tree = self._tree
        wanted = ((f, {n: spec for n, spec in gone.items() if n in choice.added}) for f, gone in self._dropped.items())
        added = {folder: names for folder, names in wanted if names}
        roots = [root for root in self._roots if added or packages.needs_install(tree, root)]
        above = (item for root in roots for item in packages.enclosing(tree, root).items())
        texts = {join(folder, "package.json"): json.dumps({"name": name}) for name, folder in above}
        texts.update(item for root in roots for item in packages.manifests(tree, root, added, keep_locks))
        installs = {root: managers.choose(tree, root, keep_locks) for root in roots}
        return Environment(
            ecosystem="node",
            interpreter=choice.node,
            system_packages=self.change.settings.system_packages,
            indexes=tuple(dict.fromkeys(line for root in roots for line in registries.declared(tree, root))),
            platform="",
            manifests=manifest_texts(texts),
            installs=installs or None,
            scripts=choice.scripts or None,
        )
