"""Installing the Go toolchain and a project's third-party modules, and precompiling them into a build cache.

That cache never holds the project's own code.
"""

import shlex
from collections.abc import Sequence

from taskmine.core.tree import Tree
from taskmine.languages.go import modules, proxies
from taskmine.languages.installs import Layer, toolchain
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.runtime import CACHE, LanguageRuntime, manifest_files
from taskmine.sandbox.paths import ENVIRONMENT
from taskmine.sandbox.session import PATH
from taskmine.sandbox.steps import Step

_TOOLCHAIN = "/opt/go"
_STANDARD_LIBRARY_CACHE = "/opt/go-standard"
_MODULES = f"{ENVIRONMENT}-go"
_VARIABLES = {
    "PATH": f"{_TOOLCHAIN}/bin:{PATH}",
    "GOTOOLCHAIN": "local",
    "GOFLAGS": "-buildvcs=false -modcacherw",
    "GOMODCACHE": f"{_MODULES}/modules",
    "GOSUMDB": "off",  # go.sum vouches for every module, and a private module's name must not be sent out.
    "CGO_ENABLED": "0",
    "CC": "gcc",
    "CXX": "g++",
}


def _link_cache(cache: str, into: str) -> str:
    """Return a shell command that fills the writable folder `into` with links to the read-only Go build cache `cache`.

    The command also writes the current time to `trim.txt`, where Go records when it last cleaned the cache. Otherwise
    Go would delete the links for being old.
    """
    return f"mkdir -p {into} && cp -rsf {cache}/. {into} && date +%s > {into}/trim.txt"


def _compile_standard_library() -> Step:
    """Return the shell step that precompiles the standard-library packages that every Go test binary needs.

    The step runs once for each toolchain.
    """
    variables = _VARIABLES | {"GOMODCACHE": "/tmp/modules", "GOCACHE": _STANDARD_LIBRARY_CACHE}
    return Step(f"go build testing/internal/testdeps && rm -f {_STANDARD_LIBRARY_CACHE}/trim.txt", variables, {})


def _fetch_modules(environment: Environment) -> Step:
    """Return the shell step that downloads a project's third-party modules and precompiles the packages it imports."""
    # With `-e`, one package that does not compile here does not keep the others out of the cache.
    precompile = f"go list -e -export -f '' {shlex.join(environment.pins)} >/dev/null" if environment.pins else ":"
    lines = ["cp netrc ~/.netrc 2>/dev/null", f"{_link_cache(_STANDARD_LIBRARY_CACHE, f'{_MODULES}/cache')} || exit"]
    for folder in environment.installs or ():
        download = f"cd manifests/{shlex.quote(folder)} && go mod download"
        if folder.startswith("start/"):
            # This may fail: only an agent needs the start's modules, and the fix may be what corrects their list.
            lines.append(f"({download})")
        else:
            lines.append(f"({download} && {{ {precompile}; :; }}) || exit")
    lines.append(f"rm -rf {_MODULES}/cache/trim.txt {_MODULES}/modules/cache/vcs && chmod -R a+rX {_MODULES}")
    return Step("\n".join(lines), _VARIABLES | {"GOCACHE": f"{_MODULES}/cache"}, manifest_files(environment))


class GoRuntime(LanguageRuntime):
    """Installs Go and a project's modules, and runs its tests with `go test`."""

    driver = ("go/inside/run_go.py",)

    def layers(self, environment: Environment) -> list[Layer]:
        """Return the steps that install Go, precompile its standard library, and download the project's dependencies.

        Each step is wrapped in a `Layer`, which names the folder that the step fills.
        """
        return [
            toolchain(_TOOLCHAIN, [f"go-nocgo={environment.interpreter}"]),
            Layer(_STANDARD_LIBRARY_CACHE, _compile_standard_library()),
            Layer(_MODULES, _fetch_modules(environment), proxies.access),
        ]

    def test_files(self, tree: Tree, suite: Suite) -> list[str]:
        """Return the `_test.go` files of a suite's module, without those of any module nested in it."""
        tests = (path for path in tree if path.endswith("_test.go") and modules.is_built(path))
        return sorted(path for path in tests if modules.root_of(tree, path) == suite.root)

    def variables(self, environment: Environment, suite: Suite) -> dict[str, str]:
        """Return the variables that point `go` at the installed modules and forbid downloads."""
        return _VARIABLES | {"GOCACHE": f"{CACHE}/go", "GOPROXY": "off"}

    def link_step(self, environment: Environment) -> Step:
        """Return the shell step that creates a writable Go build cache for a test run.

        The new cache holds links to the precompiled modules.
        """
        return Step(_link_cache(f"{_MODULES}/cache", f"{CACHE}/go"), {}, {})

    def settings_to_restore(self, setup: TaskSetup, suite: Suite) -> Sequence[str]:
        """Return the paths of the go.mod, go.sum and go.work files to replace with the task's copies before a test run.

        The list is empty if the module has a `vendor` folder, because that folder only works with the go.mod that it
        was made from.
        """
        if "-mod=vendor" in suite.arguments:
            return []
        return list(modules.manifests(setup.runner_settings))
