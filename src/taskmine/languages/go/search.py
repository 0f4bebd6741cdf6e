"""The set-ups to try for a change to Go code."""

import re
from collections.abc import Sequence

from taskmine.core.errors import one_line
from taskmine.core.tree import ancestors, join, under
from taskmine.languages.go import modules
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.runtime import Layered, manifest_texts, recipe_of
from taskmine.languages.search import ChangeUnderTest, NoEnvironment, TrialProblems
from taskmine.sandbox.backends import version_key
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.volumes import InstallFailed

USUAL = "1.26"  # Go keeps old code working, so one toolchain serves most of a history
_OLDEST = "1.20"  # the first whose report says when a package's tests start
_NEEDS_CGO = re.compile(r"CGO_ENABLED|requires cgo|build constraints exclude all Go files")


class GoSearch:
    def __init__(self, language: Layered, sandbox: Sandbox, subject: ChangeUnderTest) -> None:
        self._language, self._sandbox, self._subject = language, sandbox, subject
        paths = (*subject.touched_tests, *subject.changed_source)
        found = {modules.root_of(subject.fix, path) for path in paths if modules.is_built(path)} - {None}
        self._roots = sorted(filter(None, found or [modules.root_of(subject.fix, path) for path in paths[:1]]))
        self._manifests = modules.for_both(subject.start, subject.fix)
        self._cgo = any(
            '"C"' in f.text() and "C" in modules.imports(f) for p, f in subject.fix.items() if modules.is_built(p)
        )
        self._versions = self._toolchains()

    def _toolchains(self) -> list[str]:
        """The usual one, and then the newest of the commit's day."""
        if self._subject.settings.go:
            return [self._subject.settings.go]
        least, day = list(map(modules.least_version, self._manifests.values())), self._subject.day
        dated = f"1.{2 * (day.year - 2013) - (day.month < 3) + (day.month > 8)}" if day else USUAL
        floors = (USUAL, min(USUAL, dated, key=version_key))
        return list(dict.fromkeys(max(floor, _OLDEST, *least, key=version_key) for floor in floors))

    def first(self) -> TaskSetup:
        if not self._roots:
            raise NoEnvironment("The Go code is in no module; only commits that have a go.mod can be mined.")
        try:
            return self._setup()
        except InstallFailed as failure:
            said = one_line(str(failure).strip()[-300:])
            raise NoEnvironment(
                f"The modules cannot be fetched ({said}); set `go` or `go_proxy`.", str(failure)
            ) from None

    def repair(self, symptoms: TrialProblems) -> TaskSetup | None:
        if not self._cgo and any(map(_NEEDS_CGO.search, symptoms.errors)):
            self._cgo = True
        elif symptoms.broken and self._versions[1:]:
            del self._versions[0]
        else:
            return None
        try:
            return self._setup()
        except InstallFailed:
            return None

    def accept(self, setup: TaskSetup) -> None:
        pass

    def lacking(self, errors: Sequence[str]) -> str | None:
        for error in errors:
            if found := re.search(r"(?:module providing|provides) package ([^\s:;]+)", error):
                return f"The code imports `{found[1]}`, which no module in go.mod provides; mine other commits."
            if 'C compiler "gcc" not found' in error:
                return "The code needs a C compiler; add `gcc` and `libc6-dev` to `system_packages`."
        return None

    def _suite(self, root: str) -> Suite:
        fix = self._subject.fix
        in_workspace = any(join(folder, "go.work") in fix for folder in ancestors(join(root, "_")))
        mode = "vendor" if join(root, "vendor/modules.txt") in fix else "readonly" if in_workspace else "mod"
        variables = {"CGO_ENABLED": "1"} if self._cgo else {}
        return Suite(root=root, runner="go", arguments=(f"-mod={mode}",), variables=variables)

    def _setup(self) -> TaskSetup:
        subject, suites = self._subject, list(map(self._suite, self._roots))
        fetched = [suite.root for suite in suites if "-mod=vendor" not in suite.arguments]
        trees = {"fix": self._manifests}
        if (earlier := modules.manifests(subject.start)) != self._manifests:
            trees["start"] = earlier
        files = {path: file for name, tree in trees.items() for path, file in under(name, tree).items()}
        environment = Environment(
            ecosystem="go",
            interpreter=self._versions[0],
            pins=tuple(modules.outside_imports(subject.start, fetched)),
            system_packages=subject.settings.system_packages,
            platform="",
            manifests=manifest_texts({path: file.text() for path, file in files.items()}),
            installs={
                f"{name}/{root}": "go" for name in trees for root in fetched if join(root, "go.mod") in trees[name]
            },
        )
        environment = self._language.installed(self._sandbox, environment, subject.settings)
        return TaskSetup(environment, recipe_of(suites, subject.settings), self._manifests)
