"""Searching for a Node.js environment in which a change's JavaScript or TypeScript tests run."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from taskmine.core.tree import Tree, ancestors, join
from taskmine.languages.node import package_managers, packages, registries, releases, runners
from taskmine.languages.node.builds import build_commands
from taskmine.languages.node.locking import with_fresh_locks
from taskmine.languages.node.manifests import installer_manifests
from taskmine.languages.node.runtime import NodeRuntime
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.runtime import manifest_texts, recipe_from_settings
from taskmine.languages.search import ChangeUnderTest, EnvironmentSearch, NoEnvironment, TrialProblems
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.paths import REPO
from taskmine.sandbox.volumes import InstallFailed

# The package's name in "Cannot find module '@acme/calc/sub'". A relative path does not match.
_MISSING_PACKAGE = re.compile(
    r"""(?:Cannot find (?:module|package)|Failed to (?:resolve import|load url)) ['"]?((?:@[\w.-]+/)?\w[\w.-]*)"""
)
# An import of something that a build would make, as in "Cannot find module '../dist/calc'".
_MISSING_BUILD = re.compile(
    r"Failed to resolve entry for package|(Cannot find|Failed to (resolve|load)) .*\b(dist|lib|build|out)\b"
)
# What packages say when their install scripts have not run, such as "Could not locate the bindings file".
_MISSING_INSTALL_SCRIPTS = re.compile(
    r"\.node\b|bindings file|(?i:install(ed)? correctly|postinstall|not yet been initiali[sz]ed)"
)
# The package's name in "Cannot find module '/opt/environment-node/node_modules/calc/dist/index.js'".
_MISSING_AMONG_INSTALLED = re.compile(r"Cannot find module '/opt/\S*node_modules/((?:@[\w.-]+/)?[\w.-]+)/")
# A missing JavaScript file of the work tree, split so that `calc.mjs` can be turned into `calc.mts`.
_MISSING_JAVASCRIPT = re.compile(rf"Cannot find module '{REPO}/(?P<stem>\S+)\.(?P<kind>[cm]?)js'")


@dataclass(frozen=True)
class _NodeChoice:
    """The options that can vary between tries at a Node.js environment, such as the version of Node.js."""

    node: str  # the version
    install_scripts: bool = False  # whether the installed packages' own scripts are run
    build: bool = False  # whether the repository's `build` scripts are run before the tests
    added: frozenset[str] = frozenset()  # packages that only the start depends on


class NodeSearch(EnvironmentSearch):
    """Looks for a Node.js environment in which one change's tests run.

    It first installs the dependencies that the fix declares. If the tests then go wrong, it tries the adjustments that
    their error messages suggest.
    """

    def __init__(self, sandbox: Sandbox, change: ChangeUnderTest) -> None:
        super().__init__(sandbox, change)
        self._runtime = NodeRuntime()
        self._tree = change.fix
        self._suites = _suites_for(change)
        self._install_roots = sorted({packages.install_root(self._tree, suite.root) for suite in self._suites})
        self._own_packages: dict[str, str] = {}
        for root in self._install_roots:
            self._own_packages |= packages.installed_packages(self._tree, root)
        if change.settings.node:
            versions = [change.settings.node]
        else:
            versions = releases.versions_to_try(self._tree, self._suites, change.day or date.today())
        self._choice = _NodeChoice(versions[0])
        self._untried_versions = versions[1:]

    def first(self) -> TaskSetup:
        """Install Node.js and the dependencies in the fix's package.json files, and return the `TaskSetup`.

        Raises NoEnvironment if the dependencies cannot be installed.
        """
        try:
            return self._install(self._choice)
        except InstallFailed as failure:
            summary = package_managers.error_summary(str(failure))
            message = f"The dependencies cannot be installed ({summary}); set `npm_registry` or `node`."
            raise NoEnvironment(message, str(failure)) from None

    def repair(self, problems: TrialProblems) -> TaskSetup | None:
        """Install and return another environment to try, after the tests had `problems` in the previous one.

        Return None if there is nothing else to try.
        """
        for choice in self._repairs(problems):
            try:
                setup = self._install(choice)
            except InstallFailed:
                continue
            self._choice = choice
            return setup
        return None

    def explain_missing(self, errors: Sequence[str]) -> str | None:
        """Return a sentence that tells the user which package or compile step the tests are missing.

        `errors` are the tests' error messages. Return None if they do not show that anything is missing.
        """
        for error in errors:
            for name in _MISSING_AMONG_INSTALLED.findall(error):
                if name in self._own_packages:
                    return (
                        f"The test tools need a release of `{name}`, the project itself, which an agent must not see."
                    )
            if any(f"{stem}.{kind}ts" in self._tree for stem, kind in _MISSING_JAVASCRIPT.findall(error)):
                return "Its TypeScript tests only run once they are compiled; give the commands for that under `junit`."
            for name in _MISSING_PACKAGE.findall(error):
                if name not in self._own_packages and not any(f"/{name}" in f"/{path}" for path in self._tree):
                    return f"The tests import `{name}`, which no package.json declares; mine other commits."
        return None

    def _repairs(self, problems: TrialProblems) -> Iterator[_NodeChoice]:
        """Yield variations of the current `_NodeChoice` that may cure `problems`, likeliest first.

        Each variation changes one option. Yielding a Node.js version removes that version from
        `self._untried_versions`.
        """
        choice = self._choice
        errors = "\n".join(problems.errors)

        # Add packages that only the code before the fix imports. Otherwise its tests would fail just for lack of them.
        missing_at_start = set(_MISSING_PACKAGE.findall("\n".join(problems.start_errors)))
        added = choice.added
        for removed in self._removed_dependencies.values():
            added |= missing_at_start & removed.keys()
        if added != choice.added:
            yield replace(choice, added=added)

        misses_own_package = any(name in self._own_packages for name in _MISSING_PACKAGE.findall(errors))
        may_need_build = problems.broken or misses_own_package or _MISSING_BUILD.search(errors)
        if may_need_build and not choice.build and any(self._build_commands(suite) for suite in self._suites):
            yield replace(choice, build=True)
        if not choice.install_scripts and _MISSING_INSTALL_SCRIPTS.search(errors):
            yield replace(choice, install_scripts=True)
        while problems.broken and self._untried_versions:
            yield replace(choice, node=self._untried_versions.pop(0))

    def _install(self, choice: _NodeChoice) -> TaskSetup:
        """Install an environment with the options in `choice`, and return the `TaskSetup`. Raises InstallFailed."""
        environment = self._install_environment(choice)
        suites = []
        for suite in self._suites:
            commands = self._build_commands(suite) if choice.build else ()
            suites.append(suite.model_copy(update={"build": commands or None}))
        return TaskSetup(environment, recipe_from_settings(suites, self.change.settings), self._runner_settings(choice))

    def _install_environment(self, choice: _NodeChoice) -> Environment:
        """Install Node.js and the project's dependencies with the options in `choice`, and return the environment.

        There are up to three tries: with the repository's lock files, with updated lock files, and with new lock files.
        If all fail, the first InstallFailed is raised, because that error is about the repository's own files.
        """
        settings = self.change.settings
        failures = []
        if not choice.added and all(packages.lock_file_name(self._tree, root) for root in self._install_roots):
            try:
                return self._runtime.install_new(self.sandbox, self._describe(choice, keep_locks=True), settings)
            except InstallFailed as failure:
                failures.append(failure)
        for keep_locks in (True, False):
            environment = self._describe(choice, keep_locks)
            try:
                if environment.installs:
                    environment = with_fresh_locks(self._runtime, self.sandbox, environment, settings, self.change.day)
                return self._runtime.install_new(self.sandbox, environment, settings)
            except InstallFailed as failure:
                failures.append(failure)
        raise failures[0]

    def _describe(self, choice: _NodeChoice, keep_locks: bool) -> Environment:
        """Return an `Environment` for the fix's dependencies and the options in `choice`, without installing anything.

        If `keep_locks` is false, the repository's lock files are left out and npm is used.
        """
        tree = self._tree
        added = {}
        for folder, removed in self._removed_dependencies.items():
            if wanted := {name: versions for name, versions in removed.items() if name in choice.added}:
                added[folder] = wanted
        roots = [root for root in self._install_roots if added or packages.needs_install(tree, root)]

        texts = {}
        for root in roots:
            # A dependency on a package further up is linked to its folder, which needs a package.json for that.
            for name, folder in packages.enclosing_packages(tree, root).items():
                texts[join(folder, "package.json")] = json.dumps({"name": name})
        declared_registries = []
        for root in roots:
            texts |= installer_manifests(tree, root, added, keep_locks)
            declared_registries += registries.declared_registries(tree, root)
        installs = {root: package_managers.package_manager_for(tree, root, keep_locks) for root in roots}
        return Environment(
            ecosystem="node",
            interpreter=choice.node,
            system_packages=self.change.settings.system_packages,
            indexes=tuple(dict.fromkeys(declared_registries)),
            platform="",
            manifests=manifest_texts(texts),
            installs=installs or None,
            scripts=choice.install_scripts or None,
        )

    @cached_property
    def _removed_dependencies(self) -> dict[str, dict[str, str]]:
        """Return the dependencies that the fix removes, as `{package folder: {dependency name: version range}}`."""
        removed = {}
        for root in self._install_roots:
            for folder in packages.installed_folders(self._tree, root):
                before = packages.dependencies(self.change.start, folder)
                after = packages.dependencies(self._tree, folder)
                removed[folder] = {name: versions for name, versions in before.items() if name not in after}
        return removed

    def _build_commands(self, suite: Suite) -> tuple[str, ...]:
        return build_commands(self._tree, suite.root, self._own_packages)

    def _runner_settings(self, choice: _NodeChoice) -> Tree:
        """Return the fix's copies of the files that configure the tests or the build.

        Source files that the fix changes are left out, because an attempt may need to change them too.
        """
        folders = set()
        for suite in self._suites:
            folders.update(ancestors(join(suite.root, "_")))
        if choice.build:
            folders.update(self._own_packages.values())
        paths = runners.settings_files(self._tree, folders)
        return {path: self._tree[path] for path in paths if path not in self.change.changed_source}


def _suites_for(change: ChangeUnderTest) -> list[Suite]:
    """Return the test suites of the packages that a change touches, at most one suite per package.

    If no touched package has a suite, return any one suite from the repository. The list is empty if the repository has
    no suite.
    """
    tree = change.fix
    touched_tests = [path for path in change.touched_tests if runners.is_test_module(path, True, lambda: tree)]
    all_tests = sorted(path for path in tree if runners.looks_like_test(path))
    suite_of_test = {}
    for path in (*touched_tests, *all_tests):
        if suite := runners.suite_of(tree, path):
            suite_of_test[path] = suite
    # A package gets one suite: that of its first test file, which is a touched file if it has any.
    suite_of_root = {suite.root: suite for suite in reversed(suite_of_test.values())}

    roots = set()
    for path in (*change.touched_tests, *change.changed_source):
        if path in suite_of_test:
            roots.add(suite_of_test[path].root)
        elif above := [folder for folder in ancestors(path) if folder in suite_of_root]:
            roots.add(above[0])
    if not roots:
        return list(suite_of_root.values())[-1:]
    return [suite_of_root[root] for root in sorted(roots)]
