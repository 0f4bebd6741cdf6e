"""What the languages share whose environment is a stack of layers, and whose runner a program of ours drives."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from taskmine.core.errors import last_error, one_line
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import LINK, File, Tree, folder_of, under
from taskmine.languages.installs import RUN_PYTHON, Layer, image_of, install, programs
from taskmine.languages.recipe import Environment, Recipe, Suite, TaskSetup
from taskmine.languages.registry import DockerfilePart
from taskmine.languages.runner import share, suites_to_run
from taskmine.languages.running import REPORT, PortableSteps, RunRequest, RunResult
from taskmine.languages.search import NoEnvironment
from taskmine.sandbox.backends import REPO, TASK, Runtime
from taskmine.sandbox.backends.images import DEFAULT_IMAGE, USUAL_PYTHON, system_steps
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import without_credentials
from taskmine.sandbox.session import Session
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import InstallFailed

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
    def restored(self, setup: TaskSetup, suite: Suite) -> Sequence[str]:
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

    def kit(self, sandbox: Sandbox, setup: TaskSetup, settings: RepositorySettings, trusted: bool) -> "_Kit":
        return _Kit(self, sandbox, setup, settings)

    def all_variables(self, setup: TaskSetup, suite: Suite) -> dict[str, str]:
        return {**self.variables(setup.environment, suite), **suite.variables, **setup.recipe.variables}

    def _placed(self, setup: TaskSetup, suites: Sequence[Suite], restore: bool) -> Step:
        """A fresh tree made ready, with the fix's runner settings if `restore`."""
        placing, variables = self.placing(setup.environment), self.all_variables(setup, suites[0])
        if not restore:
            return replace(placing, variables=variables)
        settings = {path: setup.runner_settings[path] for suite in suites for path in self.restored(setup, suite)}
        files = {**placing.files, **programs("inside/restore_settings.py"), **under("io/settings", settings)}
        return Step(f"{RUN_PROGRAM}restore_settings.py && {placing.script}", variables, files)

    def build_step(self, setup: TaskSetup, restore: bool) -> Step:
        """A build that fails is left for the tests to find, since some may not need it."""
        step = self._placed(setup, setup.recipe.suites, restore)
        commands = dict.fromkeys(command for suite in setup.recipe.suites for command in suite.build or ())
        return replace(step, script=step.script + "".join(f" && {{ (cd {REPO} && {c}) || :; }}" for c in commands))

    def test_step(
        self,
        setup: TaskSetup,
        tree: Tree,
        suite: Suite,
        own: list[str] | None,
        request: RunRequest,
        done: Sequence[str] = (),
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
        placed = self._placed(setup, [suite], restore=True)
        commands = [f"mkdir {TASK}/{folder_of(REPORT)}", placed.script, setup.recipe.opening]
        commands.append(f"exec {RUN_PROGRAM}{self.driver[0]} {TASK}/io/job.json")
        files = programs(*self.driver, "inside/driving.py", "inside/outcomes.py") | {
            "io/job.json": File.of(json.dumps(job).encode())
        }
        return Step(" && ".join(commands), placed.variables, {**placed.files, **files})

    def portable(self, setup: TaskSetup, tree: Tree, request: RunRequest) -> PortableSteps:
        tests = [self.test_step(setup, tree, suite, own, request) for suite, own in suites_to_run(setup, tree, request)]
        build = self.build_step(setup, restore=bool(tests))  # with no tests it is for an agent
        return PortableSteps([build], tests, build.variables)

    def base(self, environment: Environment) -> DockerfilePart:
        start = [f"ARG BASE={environment.image or DEFAULT_IMAGE.format(python=USUAL_PYTHON)}", "FROM $BASE"]
        return DockerfilePart([*start, *system_steps("python3", environment.system_packages)], {})

    def image(self, environment: Environment) -> DockerfilePart:
        return image_of(self.layers(environment))


@dataclass
class _Kit:
    language: Layered
    sandbox: Sandbox
    setup: TaskSetup
    settings: RepositorySettings
    _builds: dict[frozenset[tuple[str, File]], Tree] = field(default_factory=dict)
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

    def built(self, tree: Tree, written_by: Callable[[Step], Tree], run: RunResult) -> Tree:
        if not any(suite.build for suite in self.setup.recipe.suites):
            return {}
        if (key := frozenset(tree.items())) not in self._builds:
            self._builds[key] = written_by(self.language.build_step(self.setup, restore=True))
        return self._builds[key]

    def staged(self, tree: Tree, written_by: Callable[[Step], Tree]) -> tuple[Tree, Mapping[str, str]]:
        step = self.language.build_step(self.setup, restore=False)
        return written_by(step), step.variables

    def _cache_of(self, files: Tree) -> dict[str, File]:
        """Some tools tell files apart by time and size, and every tree has the same times."""
        return self._caches.setdefault(frozenset(item for item in files.items() if item[0].startswith("repo/")), {})

    def cached(self, files: Tree) -> Tree:
        return self._cache_of(files)

    def keep(self, files: Tree, session: Session) -> None:
        if left := session.collect(CACHE.removeprefix(f"{TASK}/")):
            self._cache_of(files).update(item for item in left.written.items() if item[1].mode != LINK)
