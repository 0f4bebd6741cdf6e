"""A Go environment: the toolchain, the modules, and a build cache of other people's code alone."""

import shlex
from collections.abc import Sequence

from taskmine.core.tree import Tree
from taskmine.languages.go import modules, proxies
from taskmine.languages.go.search import GoSearch
from taskmine.languages.installs import Layer, toolchain
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.runtime import CACHE, Layered, manifest_files
from taskmine.languages.search import ChangeUnderTest
from taskmine.sandbox.backends import ENVIRONMENT
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import proxy_access
from taskmine.sandbox.session import PATH
from taskmine.sandbox.steps import Step

_GO, _STANDARD, _MODULES = "/opt/go", "/opt/go-standard", f"{ENVIRONMENT}-go"
_VARIABLES = {
    "PATH": f"{_GO}/bin:{PATH}",
    "GOTOOLCHAIN": "local",
    "GOFLAGS": "-buildvcs=false -modcacherw",
    "GOMODCACHE": f"{_MODULES}/modules",
    "GOSUMDB": "off",  # go.sum vouches for every module, and a private one's name must not be sent out
    "CGO_ENABLED": "0",
    "CC": "gcc",
    "CXX": "g++",
}


def _borrow(cache: str, into: str) -> str:
    """Go must be able to write to its cache, so it gets a folder of links. It would trim them for their age."""
    return f"mkdir -p {into} && cp -rsf {cache}/. {into} && date +%s > {into}/trim.txt"


class Go(Layered):
    driver = ("go/inside/run_go.py",)

    def search(self, sandbox: Sandbox, subject: ChangeUnderTest) -> GoSearch:
        return GoSearch(self, sandbox, subject)

    def layers(self, environment: Environment) -> list[Layer]:
        variables = _VARIABLES | {"GOMODCACHE": "/tmp/modules", "GOCACHE": _STANDARD}
        testing = Step(f"go build testing/internal/testdeps && rm -f {_STANDARD}/trim.txt", variables, {})
        lines = ["cp netrc ~/.netrc 2>/dev/null", f"{_borrow(_STANDARD, f'{_MODULES}/cache')} || exit"]
        for folder in environment.installs or ():
            inside = f"cd manifests/{shlex.quote(folder)}"
            if folder.startswith("start/"):  # only an agent needs these, and the start's may be what was wrong
                lines.append(f"({inside} && go mod download)")
            else:
                # One package that does not compile here must not keep the others out of the cache.
                build = (
                    f"go list -e -export -f '' {shlex.join(environment.pins)} >/dev/null" if environment.pins else ":"
                )
                lines.append(f"({inside} && go mod download && {{ {build}; :; }}) || exit")
        lines.append(f"rm -rf {_MODULES}/cache/trim.txt {_MODULES}/modules/cache/vcs && chmod -R a+rX {_MODULES}")
        fetch = Step("\n".join(lines), _VARIABLES | {"GOCACHE": f"{_MODULES}/cache"}, manifest_files(environment))
        return [
            toolchain(_GO, [f"go-nocgo={environment.interpreter}"]),
            Layer(_STANDARD, testing, lambda settings: proxy_access()),
            Layer(_MODULES, fetch, proxies.access),
        ]

    def variables(self, environment: Environment, suite: Suite) -> dict[str, str]:
        return _VARIABLES | {"GOCACHE": f"{CACHE}/go", "GOPROXY": "off"}

    def placing(self, environment: Environment) -> Step:
        return Step(_borrow(f"{_MODULES}/cache", f"{CACHE}/go"), {}, {})

    def modules(self, tree: Tree, suite: Suite) -> list[str]:
        tests = (path for path in tree if path.endswith("_test.go") and modules.is_built(path))
        return sorted(path for path in tests if modules.root_of(tree, path) == suite.root)

    def restored(self, setup: TaskSetup, suite: Suite) -> Sequence[str]:
        """A vendor folder only works with the go.mod of its own tree."""
        return () if "-mod=vendor" in suite.arguments else list(modules.manifests(setup.runner_settings))


LANGUAGE = Go()
