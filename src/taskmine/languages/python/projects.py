"""Building and installing a repository's own Python projects from the code under test, without a network.

Builds are cached. File access times show which files a build read. A cached build is reused only if those files are
unchanged. So a cached build cannot leak the fix into older code, and a C extension is rebuilt whenever its sources
change.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from taskmine.core import cache
from taskmine.core.atomic import new_folder
from taskmine.core.configfiles import ini, lines, table, toml
from taskmine.core.resources import read_resource
from taskmine.core.settings import Limits
from taskmine.core.tree import File, Tree, is_within, join, prefix_paths, read_folder, write_folder
from taskmine.languages.python.dependencies.reading import packaging_files
from taskmine.languages.run_records import BuildFailed
from taskmine.sandbox.contract import Runtime, SandboxSpec
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.paths import ENVIRONMENT, REPO, TASK
from taskmine.sandbox.steps import Step

_BUILD_PROGRAM = "languages/python/inside/build_project.py"
# Each of these variables tells the project's version to a build tool that would otherwise ask git for it.
_VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "PBR_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
)
# Files whose mere presence can change a build that never reads them: `calc/__init__.py`, `src/calc.py`, `ext/add.c`.
_MATTERS_BY_PRESENCE = re.compile(
    r"(.*/)?__init__\.py|(src/|lib/)?[^/]*\.(py|toml|cfg)|.*\.(c|cc|cpp|cxx|pyx|rs|f|f90)"
)
# What a build writes that is not kept: bytecode, setuptools' working folders, anything outside `repo/` and `site/`,
# and lists of files such as SOURCES.txt, which names every file of the tree that it was made from.
_NOT_A_PRODUCT = re.compile(
    r".*(\.pyc|\.egg-info/.*|\.dist-info/(RECORD|SOURCES\.txt))|repo/(.*/)?\.eggs/.*|(?!repo/|site/).*"
)


def is_project(tree: Tree, folder: str) -> bool:
    """Return whether a folder has a pyproject.toml, a setup.py or a setup.cfg."""
    return bool(packaging_files(tree, folder))


def build_requirements(tree: Tree, folder: str) -> list[str]:
    """Return the `[build-system]` requirements of the project in `folder`.

    setuptools and wheel are added if the project names no build back end.
    """
    system = _build_system(tree, folder)
    requirements = lines(system.get("requires"))
    if "build-backend" not in system:
        requirements += ["setuptools", "wheel"]
    return requirements


def metadata_file(products: Tree) -> File | None:
    """Return the METADATA file among the files that a build made, or None if it made none."""
    for path, file in products.items():
        if re.fullmatch(r"site/[^/]+-info/METADATA", path):
            return file
    return None


def pytest_plugins(products: Tree) -> list[str]:
    """Return the pytest plug-ins that are registered in a build's output files, each as the string `name = module`."""
    plugins = []
    for path, file in products.items():
        if path.endswith("-info/entry_points.txt"):
            plugins += [f"{name} = {module}" for name, module in table(ini(file), "pytest11").items()]
    return sorted(plugins)


def build_step(tree: Tree, folder: str, version: str | None, tools: str, only_ask: bool = False) -> Step:
    """Return the shell step that builds the project in `folder`.

    `tools` is the path of a virtual environment with the build tools. If `version` is given, tools such as
    setuptools-scm take it as the project's version and do not ask git. If `only_ask` is true, the step builds nothing,
    and lists in `site/requires.json` any further packages that the build needs.
    """
    system = _build_system(tree, folder)
    job = {
        "backend": system.get("build-backend", "setuptools.build_meta:__legacy__"),
        "backend_path": lines(system.get("backend-path")),
        "site": f"{TASK}/site",
        "python": f"{ENVIRONMENT}/bin/python",
        "ask": only_ask,
    }
    files = {
        "io/job.json": File.of(json.dumps(job).encode()),
        "io/build.py": File.of(read_resource(_BUILD_PROGRAM)),
    }
    variables = {"PROJECT": f"{REPO}/{folder}", "PYTHONDONTWRITEBYTECODE": "1", "PIP_NO_INDEX": "1"}
    if version:
        variables |= dict.fromkeys(_VERSION_VARIABLES, version)
    script = f'cd "$PROJECT" && PATH={tools}/bin:$PATH exec python {TASK}/io/build.py {TASK}/io/job.json'
    return Step(script, variables, files)


class _FinishedBuild(NamedTuple):
    """The files that a build wrote (`products`), and the source paths that it depended on (`inputs`)."""

    products: Tree
    inputs: list[str]


@dataclass(frozen=True)
class ProjectBuilder:
    """Builds a repository's projects in a sandbox with one set of build tools, and reuses earlier builds."""

    sandbox: Sandbox
    runtime: Runtime
    tools: str  # the name of the volume with the build tools
    version: str | None  # for a project that would take its version from git
    limits: Limits
    trusted: bool  # whether the trees are the repository's own; the build of an agent's attempt is never cached

    def further_requirements(self, tree: Tree, folder: str) -> list[str]:
        """Return the further build requirements that a project's build back end asks for, such as `setup_requires`.

        This runs the back end in a sandbox, unless the answer is cached. Raises BuildFailed.
        """
        answer = self._reuse_or_run(tree, folder, only_ask=True).get("site/requires.json")
        return lines(json.loads(answer.read())) if answer else []

    def build(self, tree: Tree, folder: str) -> Tree:
        """Build the project in `folder`, or reuse a cached build, and return the files that the build wrote.

        Paths that start with `site/` are what would go to site-packages. Paths that start with `repo/` were written
        among the source files, such as compiled extensions. The result is empty if `folder` holds no project. Raises
        BuildFailed.
        """
        if not is_project(tree, folder):
            return {}
        return self._reuse_or_run(tree, folder, only_ask=False)

    def _reuse_or_run(self, tree: Tree, folder: str, only_ask: bool) -> Tree:
        """Build the project in `folder`, or reuse a cached build, and return the files that the build wrote.

        A cached build is reused only if the files that it read are unchanged in `tree`. A new build is cached only if
        `self.trusted` is true. If `only_ask` is true, nothing is built, and `site/requires.json` in the result lists
        any further packages that the build needs.
        """
        paths = (path.removeprefix(f"{folder}/") for path in tree if is_within(path, folder))
        present = sorted(path for path in paths if _MATTERS_BY_PRESENCE.fullmatch(path))
        key = cache.digest(self.tools, folder, self.version, only_ask, present, read_resource(_BUILD_PROGRAM))
        builds = cache.root() / "builds" / key
        with cache.lock(key):
            for entry in builds.glob("[0-9a-f]*"):
                inputs: dict[str, str] = json.loads((entry / "inputs.json").read_bytes())
                if all(path in tree and tree[path].oid == oid for path, oid in inputs.items()):
                    return read_folder(entry / "products")
            build = self._run(tree, folder, only_ask)
            if self.trusted:
                _store(builds, tree, build)
            return build.products

    def _run(self, tree: Tree, folder: str, only_ask: bool) -> _FinishedBuild:
        step = build_step(tree, folder, self.version, ENVIRONMENT, only_ask)
        with self.sandbox.open(SandboxSpec(self.runtime, self.limits, {ENVIRONMENT: self.tools})) as session:
            session.lay({**prefix_paths("repo", tree), **step.files})
            result = session.run(step.script, step.variables)
            if result.status != 0:
                raise BuildFailed(result.output, result.stopped)
            collected = session.collect("")
            if not collected:
                raise BuildFailed("The build wrote more than can be kept.")
        products = {path: file for path, file in collected.written.items() if not _NOT_A_PRODUCT.fullmatch(path)}
        if "io/job.json" not in collected.read:  # This file system keeps no access times, so any file may matter.
            return _FinishedBuild(products, list(tree))
        touched = {path.removeprefix("repo/") for path in (*collected.read, *products) if path.startswith("repo/")}
        touched.update(packaging_files(tree, folder))
        return _FinishedBuild(products, sorted(touched & tree.keys()))


def _build_system(tree: Tree, folder: str) -> dict[str, Any]:
    return table(toml(tree.get(join(folder, "pyproject.toml"))), "build-system")


def _store(builds: Path, tree: Tree, build: _FinishedBuild) -> None:
    """Save a build's output in a new subfolder of the cache folder `builds`.

    The content hash of each file in `tree` that the build depended on is saved too, to tell later whether the build can
    be reused.
    """
    inputs = {path: tree[path].oid for path in build.inputs}
    with new_folder(builds / cache.digest(inputs)) as entry:
        write_folder(build.products, entry / "products")
        (entry / "inputs.json").write_text(json.dumps(inputs))
