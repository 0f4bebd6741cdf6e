"""Installing a repository's own projects from the tree under test, offline.

A build is reused for every tree that agrees on the files that the build read, which access times reveal. So nothing
that was made from a fix can reach a start, and a C extension is rebuilt exactly when its sources change.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from taskmine.core import cache
from taskmine.core.atomic import new_folder
from taskmine.core.configfiles import ini, lines, table, toml
from taskmine.core.resources import read_resource
from taskmine.core.settings import Limits
from taskmine.core.tree import File, Tree, is_within, join, read_folder, under, write_folder
from taskmine.languages.running import BuildFailed
from taskmine.sandbox.backends import ENVIRONMENT, REPO, TASK, Runtime, SandboxSpec
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.steps import Step

PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_VERSION_VARIABLES = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION"),
    *("POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS"),
)
# A build can depend on these being there without reading them.
_SHAPE = re.compile(r"(.*/)?__init__\.py|(src/|lib/)?[^/]*\.(py|toml|cfg)|.*\.(c|cc|cpp|cxx|pyx|rs|f|f90)")
# Setuptools' list of sources names every file of the tree that it was made from.
_NOT_A_PRODUCT = re.compile(
    r".*(\.pyc|\.egg-info/.*|\.dist-info/(RECORD|SOURCES\.txt))|repo/(.*/)?\.eggs/.*|(?!repo/|site/).*"
)


def _build_system(tree: Tree, folder: str) -> dict[str, Any]:
    return table(toml(tree.get(join(folder, "pyproject.toml"))), "build-system")


def build_requirements(tree: Tree, folder: str) -> list[str]:
    system = _build_system(tree, folder)
    return lines(system.get("requires")) + ([] if "build-backend" in system else ["setuptools", "wheel"])


def metadata(products: Tree) -> File | None:
    return next((file for path, file in products.items() if re.fullmatch(r"site/[^/]+-info/METADATA", path)), None)


def pytest_plugins(products: Tree) -> list[str]:
    """Each plug-in that the built projects register, as `name = module`."""
    entry_points = (ini(file) for path, file in products.items() if path.endswith("-info/entry_points.txt"))
    return sorted(f"{name} = {target}" for found in entry_points for name, target in table(found, "pytest11").items())


def is_project(tree: Tree, folder: str) -> bool:
    return any(join(folder, name) in tree for name in PACKAGING_FILES)


def build_step(tree: Tree, folder: str, version: str | None, tools: str, ask: bool = False) -> Step:
    """`tools` is where the environment with the build tools lies."""
    system = _build_system(tree, folder)
    job = {
        "backend": system.get("build-backend", "setuptools.build_meta:__legacy__"),
        "backend_path": lines(system.get("backend-path")),
        "site": f"{TASK}/site",
        "python": f"{ENVIRONMENT}/bin/python",
        "ask": ask,
    }
    files = {
        "io/job.json": File.of(json.dumps(job).encode()),
        "io/build.py": File.of(read_resource("languages/python/inside/build_project.py")),
    }
    variables = {"PROJECT": f"{REPO}/{folder}", "PYTHONDONTWRITEBYTECODE": "1", "PIP_NO_INDEX": "1"}
    variables |= dict.fromkeys(_VERSION_VARIABLES, version) if version else {}
    script = f'cd "$PROJECT" && PATH={tools}/bin:$PATH exec python {TASK}/io/build.py {TASK}/io/job.json'
    return Step(script, variables, files)


@dataclass(frozen=True)
class Builder:
    sandbox: Sandbox
    runtime: Runtime
    tools: str  # the volume with the build tools
    version: str | None
    limits: Limits
    trusted: bool

    def further_requirements(self, tree: Tree, folder: str) -> list[str]:
        """What the back end asks for once it runs, such as `setup_requires`."""
        answer = self._cached(tree, folder, ask=True).get("site/requires.json")
        return lines(json.loads(answer.read())) if answer else []

    def build(self, tree: Tree, folder: str) -> Tree:
        """The files that installing a project makes, below `site/` and `repo/`."""
        return self._cached(tree, folder, ask=False) if is_project(tree, folder) else {}

    def _cached(self, tree: Tree, folder: str, ask: bool) -> Tree:
        own = (path.removeprefix(f"{folder}/") for path in tree if is_within(path, folder))
        shape = sorted(path for path in own if _SHAPE.fullmatch(path))
        key = cache.digest(
            self.tools, folder, self.version, ask, shape, read_resource("languages/python/inside/build_project.py")
        )
        builds = cache.root() / "builds" / key
        with cache.lock(key):
            for entry in builds.glob("[0-9a-f]*"):
                inputs: dict[str, str] = json.loads((entry / "inputs.json").read_bytes())
                if all(path in tree and tree[path].oid == oid for path, oid in inputs.items()):
                    return read_folder(entry / "products")
            products, read = self._run(tree, folder, ask)
            if self.trusted:
                _keep(builds, {path: tree[path].oid for path in read}, products)
            return products

    def _run(self, tree: Tree, folder: str, ask: bool) -> tuple[Tree, list[str]]:
        step = build_step(tree, folder, self.version, ENVIRONMENT, ask)
        with self.sandbox.open(SandboxSpec(self.runtime, self.limits, {ENVIRONMENT: self.tools})) as session:
            session.lay({**under("repo", tree), **step.files})
            done = session.run(step.script, step.variables)
            if done.status != 0:
                raise BuildFailed(done.output, done.stopped)
            if not (collected := session.collect("")):
                raise BuildFailed("The build wrote more than can be kept.")
        products = {path: file for path, file in collected.written.items() if not _NOT_A_PRODUCT.fullmatch(path)}
        if "io/job.json" not in collected.read:  # this file system keeps no access times
            return products, list(tree)
        touched = {path.removeprefix("repo/") for path in (*collected.read, *products) if path.startswith("repo/")}
        touched |= {join(folder, name) for name in PACKAGING_FILES}
        return products, sorted(touched & tree.keys())


def _keep(builds: Path, inputs: dict[str, str], products: Tree) -> None:
    with new_folder(builds / cache.digest(inputs)) as entry:
        write_folder(products, entry / "products")
        (entry / "inputs.json").write_text(json.dumps(inputs))
