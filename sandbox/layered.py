"""What the languages share whose environment is a stack of layers, and whose runner a program of ours drives."""

import json
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sandbox.backends import REPO, TASK, Runtime
from sandbox.backends.images import DEFAULT_IMAGE, USUAL_PYTHON, system_steps
from sandbox.bench import share, suites_to_run
from sandbox.ecosystem import REPORT, NoEnvironment, Portable, Request, Run, Step
from sandbox.installing import InstallFailed
from sandbox.isolation import Sandbox
from sandbox.languages import Image
from sandbox.layers import RUN_PYTHON, Layer, image_of, install, programs
from sandbox.network import without_credentials
from sandbox.recipe import Environment, Recipe, Setup, Suite
from sandbox.session import Session
from sandbox.tree import LINK, File, Tree, folder_of, under
from workspace.errors import last_error, one_line
from workspace.settings import RepositorySettings

RUN_PROGRAM = f"{RUN_PYTHON} -ES {TASK}/io/"  # followed by the name of one of `inside`
CACHE = f"{TASK}/cache"  # for compilers. What a trusted run leaves here is given to later runs of the same tree


def manifest_texts(texts: Mapping[str, str]) -> dict[str, str] | None:
    """As an environment records them."""
    return {path: without_credentials(texts[path]) for path in sorted(texts)} or None


def manifest_files(environment: Environment) -> Tree:
    return under("io/manifests", {path: File.of(text.encode()) for path, text in (environment.manifests or {}).items()})


def recipe_of(suites: Sequence[Suite], settings: RepositorySettings) -> Recipe:
    shared = settings.model_dump(include={"variables", "prepare", "service", "limits"})
    return Recipe(suites=tuple(suites), **shared)


class Layered(ABC):
    """A `Language`. Each subclass says what is particular to it."""

    driver: tuple[str, ...]  # the files of `inside` that run its tests, the program first

    @abstractmethod
    def layers(self, environment: Environment) -> list[Layer]: ...

    @abstractmethod
    def variables(self, environment: Environment, suite: Suite) -> dict[str, str]: ...

    @abstractmethod
    def modules(self, tree: Tree, suite: Suite) -> list[str]:
        """The test files of a whole suite."""

    def placing(self, environment: Environment) -> Step:
        """What makes the read-only layers usable from a fresh tree."""
        return Step(":", {}, {})

    @abstractmethod
    def restored(self, setup: Setup, suite: Suite) -> Sequence[str]:
        """Which of the runner's settings a suite is run with in the fix's version."""

    def runtime(self, sandbox: Sandbox, environment: Environment) -> Runtime:
        return sandbox.runtime(sandbox.usual_python(), environment.system_packages)

    def install(self, sandbox: Sandbox, environment: Environment, settings: RepositorySettings) -> dict[str, str]:
        return install(sandbox, self.runtime(sandbox, environment), self.layers(environment), settings)

    def installed(self, sandbox: Sandbox, environment: Environment, settings: RepositorySettings) -> Environment:
        """The same, with where it was made. Raises InstallFailed."""
        runtime = self.runtime(sandbox, environment)
        paths = {name: value for name, value in runtime.variables if value.startswith("/") and name != "HOME"}
        facts = {"platform": runtime.platform, "image": runtime.image, "image_paths": paths or None}
        self.install(sandbox, made := environment.model_copy(update=facts), settings)
        return made

    def kit(self, sandbox: Sandbox, setup: Setup, settings: RepositorySettings, trusted: bool) -> "_Kit":
        return _Kit(self, sandbox, setup, settings)

    def all_variables(self, setup: Setup, suite: Suite) -> dict[str, str]:
        return {**self.variables(setup.environment, suite), **suite.variables, **setup.recipe.variables}

    def build_step(self, setup: Setup, suites: Sequence[Suite]) -> Step:
        """A build that fails is left for the tests to find, since some may not need it."""
        placing = self.placing(setup.environment)
        builds = "".join(f" && {{ (cd {REPO} && sh -c {shlex.quote(s.build)}) || :; }}" for s in suites if s.build)
        return Step(placing.script + builds, self.all_variables(setup, suites[0]), placing.files)

    def test_step(
        self, setup: Setup, tree: Tree, suite: Suite, own: list[str] | None, request: Request, done: Sequence[str] = ()
    ) -> Step:
        modules = self.modules(tree, suite)
        also = share(setup.recipe, suite, tree, request.also)
        job = {
            "runner": suite.runner,
            "repo": REPO,
            "root": suite.root,
            "report": f"{TASK}/{REPORT}",
            "arguments": suite.arguments,
            "modules": modules,
            "files": sorted({*modules, *also}) if own is None else own,
            "only": None if request.only is None else sorted(request.only),
            "reverse": request.reverse,
            "plant": request.plant,
            "done": done,
        }
        build = self.build_step(setup, [suite])
        commands = [f"mkdir {TASK}/{folder_of(REPORT)}", f"{RUN_PROGRAM}restore_settings.py", build.script]
        commands += [setup.recipe.opening, f"exec {RUN_PROGRAM}{self.driver[0]} {TASK}/io/job.json"]
        files = programs(*self.driver, "driving.py", "outcomes.py", "restore_settings.py")
        files |= under("io/settings", {path: setup.runner_settings[path] for path in self.restored(setup, suite)})
        files["io/job.json"] = File.of(json.dumps(job).encode())
        return Step(" && ".join(commands), build.variables, {**build.files, **files})

    def portable(self, setup: Setup, tree: Tree, request: Request) -> Portable:
        build = self.build_step(setup, setup.recipe.suites)
        tests = [self.test_step(setup, tree, suite, own, request) for suite, own in suites_to_run(setup, tree, request)]
        return Portable([build], tests, build.variables)

    def base(self, environment: Environment) -> Image:
        start = [f"ARG BASE={environment.image or DEFAULT_IMAGE.format(python=USUAL_PYTHON)}", "FROM $BASE"]
        return Image([*start, *system_steps("python3", environment.system_packages)], {})

    def image(self, environment: Environment) -> Image:
        return image_of(self.layers(environment))


@dataclass
class _Kit:
    language: Layered
    sandbox: Sandbox
    setup: Setup
    settings: RepositorySettings
    _caches: dict[frozenset[tuple[str, File]], dict[str, File]] = field(default_factory=dict)

    @cached_property
    def _volumes(self) -> dict[str, str]:
        environment = self.setup.environment
        try:
            return self.language.install(self.sandbox, environment, self.settings)
        except InstallFailed as failure:
            said = one_line(last_error(str(failure)))
            raise NoEnvironment(
                f"Environment {environment.id} cannot be rebuilt ({said}); supply that package.", str(failure)
            ) from None

    def volumes(self) -> Mapping[str, str]:
        return self._volumes

    def built(self, tree: Tree, request: Request, run: Run) -> Tree:
        return {}

    def staged(self, tree: Tree, written_by: Callable[[Step], Tree]) -> tuple[Tree, Mapping[str, str]]:
        step = self.language.build_step(self.setup, self.setup.recipe.suites)
        return written_by(step), step.variables

    def _cache_of(self, files: Tree) -> dict[str, File]:
        """Some tools tell files apart by time and size, and every tree has the same times."""
        return self._caches.setdefault(frozenset(item for item in files.items() if item[0].startswith("repo/")), {})

    def cached(self, files: Tree) -> Tree:
        return self._cache_of(files)

    def keep(self, files: Tree, session: Session) -> None:
        if left := session.collect(CACHE.removeprefix(f"{TASK}/")):
            self._cache_of(files).update(item for item in left.written.items() if item[1].mode != LINK)
