"""The set-ups to try for a change to JavaScript or TypeScript."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial

from sandbox.backends import TASK
from sandbox.ecosystem import NoEnvironment, Subject, Symptoms
from sandbox.installing import InstallFailed, package_cache
from sandbox.isolation import Sandbox
from sandbox.layered import Layered, manifest_files, manifest_texts, recipe_of
from sandbox.layers import install, run_fetch
from sandbox.node import managers, packages, registries, runners
from sandbox.recipe import Environment, Setup, Suite
from sandbox.tree import Tree, ancestors, folder_of, is_within, join
from workspace import cache

NODE = "/opt/node"
_OLDEST, _OLDEST_USUAL, _NEWEST = 14, 18, 24
_MISSING = re.compile(
    r"""(?:Cannot find (?:module|package)|Failed to (?:resolve import|load url)) ['"]?((?:@[\w.-]+/)?\w[\w.-]*)"""
)
_UNBUILT = re.compile(
    r"Failed to resolve entry for package|(Cannot find|Failed to (resolve|load)) .*\b(dist|lib|build|out)\b"
)
_NEEDS_SCRIPTS = re.compile(
    r"\.node\b|bindings file|(?i:install(ed)? correctly|postinstall|not yet been initiali[sz]ed)"
)


@dataclass(frozen=True)
class _Choice:
    node: str
    scripts: bool = False
    build: bool = False
    added: frozenset[str] = frozenset()  # packages that only the start depends on


class Ladder:
    def __init__(self, language: Layered, sandbox: Sandbox, subject: Subject) -> None:
        self._language, self._sandbox, self._subject, self._tree = language, sandbox, subject, subject.fix
        self._suites = self._find_suites()
        self._roots = sorted({packages.install_root(self._tree, suite.root) for suite in self._suites})
        self._own = {name: f for root in self._roots for name, f in packages.own_names(self._tree, root).items()}
        usual, *self._other_nodes = self._nodes()
        self._choice = _Choice(usual)

    def _find_suites(self) -> list[Suite]:
        """Those of the touched tests, and the nearest that test each changed source file."""
        subject, tree = self._subject, self._tree
        touched = [p for p in subject.touched_tests if runners.is_test_module(p, True, lambda: tree)]
        others = sorted(path for path in tree if runners.looks_like_test(path))
        homes = {path: suite for path in (*touched, *others) if (suite := runners.suite_of(tree, path))}
        by_root = {suite.root: suite for suite in reversed(homes.values())}
        paths = (*subject.touched_tests, *subject.changed_source)
        nearest = (next((f for f in ancestors(path) if f in by_root), None) for path in paths if path not in homes)
        roots = {*(homes[path].root for path in paths if path in homes), *nearest} - {None}
        return [by_root[root] for root in sorted(by_root) if root in roots] or list(by_root.values())[-1:]

    def _nodes(self) -> list[str]:
        """The version that the project names, or the long-term one of the commit's day; then its neighbours."""
        if self._subject.settings.node:
            return [self._subject.settings.node]
        day, folders = self._subject.day or date.today(), ancestors(join(self._suites[0].root, "_"))
        major = min(max(2 * (day.year - 2013 - (day.month < 11)), _OLDEST_USUAL), _NEWEST)
        for folder in folders[::-1]:
            wanted = str(packages.table(packages.package(self._tree, folder).get("engines")).get("node", ""))
            named = [int(n) for n in re.findall(r"(?<![\d.<])(?<!<=)(?<!< )\d+", wanted)] or [major]
            major = max(major, min(named)) if ">" in wanted or major in named else max(named)
            pinned = (self._tree.get(join(folder, name)) for name in (".node-version", ".nvmrc"))
            for found in (re.match(r"\s*v?(\d+)", file.text()) for file in pinned if file):
                major = int(found[1]) if found else major
        oldest = 20 if any(suite.runner == "node" for suite in self._suites) else _OLDEST
        major = max(major + major % 2, oldest)
        return [str(n) for n in (major, major - 2, major + 2) if n == major or oldest <= n <= _NEWEST]

    def first(self) -> Setup:
        try:
            return self._setup(self._choice)
        except InstallFailed as failure:
            said, cure = managers.gist(str(failure)), "set `npm_registry` or `node`"
            raise NoEnvironment(f"The dependencies cannot be installed ({said}); {cure}.", str(failure)) from None

    def repair(self, symptoms: Symptoms) -> Setup | None:
        for choice in self._mends(symptoms):
            try:
                setup, self._choice = self._setup(choice), choice
                return setup
            except InstallFailed:
                continue
        return None

    def _mends(self, symptoms: Symptoms) -> Iterator[_Choice]:
        choice, errors = self._choice, "\n".join(symptoms.errors)
        missing = set(_MISSING.findall("\n".join(symptoms.start_errors)))
        if gone := {name for names in self._dropped.values() for name in names if name in missing} - choice.added:
            yield replace(choice, added=choice.added | gone)
        unbuilt = _UNBUILT.search(errors) or self._own.keys() & _MISSING.findall(errors)
        if unbuilt and not choice.build and any(map(self._build, self._suites)):
            yield replace(choice, build=True)
        if not choice.scripts and _NEEDS_SCRIPTS.search(errors):
            yield replace(choice, scripts=True)
        while symptoms.broken and self._other_nodes:
            yield replace(choice, node=self._other_nodes.pop(0))

    def accept(self, setup: Setup) -> None:
        pass

    def lacking(self, errors: Sequence[str]) -> str | None:
        for error in errors:
            if (found := re.search(r"node_modules/((?:@[\w.-]+/)?[\w.-]+)/\S*' imported from /opt/", error)) and found[
                1
            ] in self._own:
                return (
                    f"The test tools need a release of `{found[1]}`, the project itself, which an agent must not see."
                )
            for name in _MISSING.findall(error):
                if name not in self._own and not any(f"/{name}" in f"/{path}" for path in self._tree):
                    return f"The tests import `{name}`, which no package.json declares; mine other commits."
        return None

    @cached_property
    def _dropped(self) -> dict[str, dict[str, str]]:
        """By folder, the dependencies that the fix removes."""
        folders = (folder for root in self._roots for folder in packages.installed_folders(self._tree, root))
        old, new = (partial(packages.dependencies, tree) for tree in (self._subject.start, self._tree))
        return {
            folder: {name: spec for name, spec in old(folder).items() if name not in new(folder)} for folder in folders
        }

    def _build(self, suite: Suite) -> str:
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
        return "; ".join(f"(cd {shlex.quote(f'./{folder}')} && npm run build --if-present)" for folder in built)

    def _setup(self, choice: _Choice) -> Setup:
        failures: list[InstallFailed] = []
        locked = all(packages.lock_of(self._tree, root) for root in self._roots)
        # The lock as it is; then brought in line with the manifests; then none at all.
        for keep, refresh in ((True, False), (True, True), (False, True))[0 if locked and not choice.added else 1 :]:
            try:
                environment = self._environment(choice, keep)
                environment = self._locked(environment) if refresh and environment.installs else environment
                environment = self._language.installed(self._sandbox, environment, self._subject.settings)
            except InstallFailed as failure:
                failures.append(failure)
                continue
            suites = [s.model_copy(update={"build": (choice.build and self._build(s)) or None}) for s in self._suites]
            return Setup(environment, recipe_of(suites, self._subject.settings), self._runner_settings(choice))
        raise failures[0]

    def _runner_settings(self, choice: _Choice) -> Tree:
        folders = {folder for suite in self._suites for folder in ancestors(join(suite.root, "_"))}
        folders |= set(self._own.values()) if choice.build else set()
        named = (path for path in self._tree if runners.SETTINGS.fullmatch(path.rpartition("/")[2]))
        return {path: self._tree[path] for path in named if folder_of(path) in folders}

    def _environment(self, choice: _Choice, keep_locks: bool) -> Environment:
        tree = self._tree
        wanted = ((f, {n: spec for n, spec in gone.items() if n in choice.added}) for f, gone in self._dropped.items())
        added = {folder: names for folder, names in wanted if names}
        needy = {
            f for root in self._roots for f in packages.installed_folders(tree, root) if packages.dependencies(tree, f)
        }
        roots = [root for root in self._roots if {*needy, *added}.intersection(packages.installed_folders(tree, root))]
        return Environment(
            ecosystem="node",
            interpreter=choice.node,
            system_packages=self._subject.settings.system_packages,
            indexes=tuple(dict.fromkeys(line for root in roots for line in registries.declared(tree, root))),
            platform="",
            manifests=manifest_texts(
                dict(p for root in roots for p in packages.manifests(tree, root, added, keep_locks))
            ),
            installs={r: managers.choose(tree, r, packages.lock_of(tree, r) if keep_locks else None) for r in roots}
            or None,
            scripts=choice.scripts or None,
        )

    def _locked(self, environment: Environment) -> Environment:
        """With lock files that hold what was newest on the commit's day, where the repository's own do not say."""
        sandbox, settings, day = self._sandbox, self._subject.settings, self._subject.day
        access = registries.access(environment.indexes, settings)
        key = cache.digest(environment.id, day or date.today(), access.indexes)
        with cache.lock(key):
            if (locks := cache.recall("resolutions", key)) is None:
                runtime = self._language.runtime(sandbox, environment)
                node = install(sandbox, runtime, self._language.layers(environment)[:1], settings)
                step = managers.step("lock", environment.installs or {}, "/tmp/lock", NODE, environment.indexes, day)
                names = " -o ".join(f"-name {name}" for name in packages.LOCKS)
                gather = rf"find . \( -name node_modules -o -name .managers \) -prune -o \( {names} \) -print0"
                handed = f"cd /tmp/lock && {gather} | xargs -0r cp --parents -t {TASK}/io/manifests"
                script = f"cp -r manifests /tmp/lock && {step.script} && {handed}"
                step = replace(step, script=script, files={**step.files, **manifest_files(environment)})
                written = run_fetch(sandbox, runtime, step, access, package_cache(runtime), node)
                locks = {path.removeprefix("io/manifests/"): file.text() for path, file in written.items()}
                cache.remember("resolutions", key, locks := manifest_texts(locks) or {})
        manifests = {**(environment.manifests or {}), **locks}
        return environment.model_copy(update={"manifests": manifests, "resolved_as_of": day and day.isoformat()})
