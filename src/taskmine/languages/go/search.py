"""Choosing the Go version and the modules for a change to Go code."""

import re
from collections.abc import Sequence
from datetime import date

from taskmine.core.errors import one_line
from taskmine.core.tree import Tree, ancestors, join, prefix_paths
from taskmine.languages.go import modules
from taskmine.languages.go.runtime import GoRuntime
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.runtime import manifest_texts, recipe_from_settings
from taskmine.languages.search import ChangeUnderTest, EnvironmentSearch, NoEnvironment, TrialProblems
from taskmine.sandbox.contract import version_key
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.volumes import InstallFailed

_USUAL_VERSION = "1.26"  # Go keeps old code working, so one toolchain serves most of a history.
_OLDEST_VERSION = "1.20"  # The first Go whose `go test -json` says when a package's tests start.
_NEEDS_CGO = re.compile(r"CGO_ENABLED|requires cgo|build constraints exclude all Go files")


def _newest_version_on(day: date) -> str:
    """Return the newest Go version, such as `1.22`, that had been released by `day`.

    This is worked out from Go's schedule: since 1.6 there has been a release each February and each August.
    """
    minor = 2 * (day.year - 2013)
    if day.month < 3:
        minor -= 1
    elif day.month > 8:
        minor += 1
    return f"1.{minor}"


def _module_roots(change: ChangeUnderTest) -> list[str]:
    """Return the sorted folders of the Go modules in which a change touches Go files.

    If no module has a changed Go file, the module of the first changed file is used. If that file is outside every
    module, the list is empty.
    """
    paths = [*change.touched_tests, *change.changed_source]
    roots = {modules.root_of(change.fix, path) for path in paths if modules.is_built(path)} - {None}
    if not roots:
        roots = {modules.root_of(change.fix, path) for path in paths[:1]}
    return sorted(root for root in roots if root)


def _uses_cgo(tree: Tree) -> bool:
    sources = (file for path, file in tree.items() if modules.is_built(path))
    return any('"C"' in file.text() and "C" in modules.imports(file) for file in sources)


class GoSearch(EnvironmentSearch):
    """Looks for a Go environment in which a change's tests run.

    The search starts with a recent Go version. If the errors show that C code is needed, cgo is turned on. After other
    failures, the Go version of the commit's date is tried.
    """

    def __init__(self, sandbox: Sandbox, change: ChangeUnderTest) -> None:
        super().__init__(sandbox, change)
        self._roots = _module_roots(change)
        self._manifests = modules.merged_manifests(change.start, change.fix)
        self._cgo = _uses_cgo(change.fix)
        self._versions = self._versions_to_try()

    def first(self) -> TaskSetup:
        """Install Go and the project's modules for the first try, and return the setup for running the tests.

        Raises NoEnvironment if the changed code has no go.mod, or if the installation fails.
        """
        if not self._roots:
            raise NoEnvironment("The Go code is in no module; only commits that have a go.mod can be mined.")
        try:
            return self._install()
        except InstallFailed as failure:
            cause = one_line(str(failure).strip()[-300:])
            message = f"The modules cannot be fetched ({cause}); set `go` or `go_proxy`."
            raise NoEnvironment(message, str(failure)) from None

    def repair(self, problems: TrialProblems) -> TaskSetup | None:
        """Install and return another environment, given the problems of the last test run.

        If the errors show that C code is needed, cgo is turned on. Otherwise an older Go is tried, but only if the
        environment may be at fault (`problems.broken`). Returns None if there is nothing to try, or if the installation
        fails.
        """
        if not self._cgo and any(map(_NEEDS_CGO.search, problems.errors)):
            self._cgo = True
        elif problems.broken and len(self._versions) > 1:
            del self._versions[0]
        else:
            return None
        try:
            return self._install()
        except InstallFailed:
            return None

    def explain_missing(self, errors: Sequence[str]) -> str | None:
        """Return advice for the user if test errors show that a module or the C compiler is missing, or else None."""
        for error in errors:
            if missing := re.search(r"(?:module providing|provides) package ([^\s:;]+)", error):
                return f"The code imports `{missing[1]}`, which no module in go.mod provides; mine other commits."
            if 'C compiler "gcc" not found' in error:
                return "The code needs a C compiler; add `gcc` and `libc6-dev` to `system_packages`."
        return None

    def _versions_to_try(self) -> list[str]:
        """Return the Go versions to try: a recent version, and then the version that was current at the commit's date.

        Each version is raised, if need be, to the minimum that go.mod and taskmine require. If the user's `go` setting
        names a version, only that version is returned.
        """
        if self.change.settings.go:
            return [self.change.settings.go]
        wanted = [_USUAL_VERSION]
        if self.change.day:
            wanted.append(min(_USUAL_VERSION, _newest_version_on(self.change.day), key=version_key))
        least = [_OLDEST_VERSION, *map(modules.least_version, self._manifests.values())]
        return list(dict.fromkeys(max(version, *least, key=version_key) for version in wanted))

    def _suite(self, root: str) -> Suite:
        """Return the `Suite` that says how to run the tests of the Go module in the folder `root`."""
        fix = self.change.fix
        if join(root, "vendor/modules.txt") in fix:
            mode = "vendor"
        elif any(join(folder, "go.work") in fix for folder in ancestors(join(root, "_"))):
            mode = "readonly"
        else:
            mode = "mod"
        variables = {"CGO_ENABLED": "1"} if self._cgo else {}
        return Suite(root=root, runner="go", arguments=(f"-mod={mode}",), variables=variables)

    def _environment(self, suites: Sequence[Suite]) -> Environment:
        """Return a description of the Go version and the modules to install for `suites`, without installing anything.

        The modules are those needed after the fix and those needed before it, because an agent starts from the earlier
        code.
        """
        unvendored = [suite.root for suite in suites if "-mod=vendor" not in suite.arguments]
        versions = {"fix": self._manifests}
        at_start = modules.manifests(self.change.start)
        if at_start != self._manifests:
            versions["start"] = at_start
        texts: dict[str, str] = {}
        installs: dict[str, str] = {}
        for name, manifests in versions.items():
            texts.update({path: file.text() for path, file in prefix_paths(name, manifests).items()})
            installs.update({f"{name}/{root}": "go" for root in unvendored if join(root, "go.mod") in manifests})
        return Environment(
            ecosystem="go",
            interpreter=self._versions[0],
            pins=tuple(modules.outside_imports(self.change.start, unvendored)),
            system_packages=self.change.settings.system_packages,
            platform="",
            manifests=manifest_texts(texts),
            installs=installs,
        )

    def _install(self) -> TaskSetup:
        """Install Go and the project's dependencies, and return what is needed to run the tests.

        The Go version is the first in `self._versions`. Raises InstallFailed.
        """
        suites = [self._suite(root) for root in self._roots]
        environment = GoRuntime().install_new(self.sandbox, self._environment(suites), self.change.settings)
        return TaskSetup(environment, recipe_from_settings(suites, self.change.settings), self._manifests)
