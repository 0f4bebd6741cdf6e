"""What Python brings to a bench: its installed packages, the built project, and kept bytecode."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import cached_property

from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree
from taskmine.languages.python import projects, steps
from taskmine.languages.python.bytecode import Bytecode
from taskmine.languages.python.diagnosis import installer_error_summary
from taskmine.languages.python.installer import Installer
from taskmine.languages.recipe import Environment, TaskSetup
from taskmine.languages.running import RunResult
from taskmine.languages.search import NoEnvironment
from taskmine.sandbox.backends import ENVIRONMENT, Runtime
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.session import Session
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import InstallFailed


def runtime(sandbox: Sandbox, environment: Environment) -> Runtime:
    return sandbox.runtime(environment.interpreter, environment.system_packages)


class PythonKit:
    def __init__(self, sandbox: Sandbox, setup: TaskSetup, settings: RepositorySettings, trusted: bool) -> None:
        self._sandbox, self._setup, self._recipe, self._trusted = sandbox, setup, setup.recipe, trusted
        environment = setup.environment
        self._runtime = runtime(sandbox, environment)
        self._installer = Installer(sandbox, self._runtime, settings.index_url, environment.indexes)
        pytest = next((pin.partition("==")[2] for pin in environment.pins if pin.startswith("pytest==")), None)
        # Compiling can warn, and a suite may turn warnings into errors.
        strict = any(
            word in file.read() for file in setup.runner_settings.values() for word in (b"filterwarnings", b"-W")
        )
        self._bytecode = Bytecode(environment.interpreter, pytest, (self._runtime.identity, strict))

    def _install(self, pins: tuple[str, ...]) -> str:
        environment = self._setup.environment
        try:
            day = environment.resolved_as_of
            return self._installer.install(pins, date.fromisoformat(day) if day else None)
        except InstallFailed as failure:
            raise NoEnvironment(
                f"Environment {environment.id}, made on {environment.platform}, cannot be rebuilt on "
                f"{self._runtime.platform} ({installer_error_summary(str(failure))}); supply that package, or use the first platform.",
                str(failure),
            ) from None

    @cached_property
    def _builder(self) -> projects.Builder:
        tools, recipe = self._install(self._setup.environment.build_pins), self._recipe
        return projects.Builder(self._sandbox, self._runtime, tools, recipe.version, recipe.limits, self._trusted)

    def volumes(self) -> Mapping[str, str]:
        return {ENVIRONMENT: self._install(self._setup.environment.pins)}

    def _products(self, tree: Tree) -> dict[str, File]:
        builds = (self._builder.build(tree, folder) for folder in self._recipe.projects)
        return {path: file for products in builds for path, file in products.items()}

    def staged(self, tree: Tree, written_by: Callable[[Step], Tree]) -> tuple[Tree, Mapping[str, str]]:
        files = {**self._products(tree), **steps.import_roots(self._recipe)}
        return files, steps.variables(self._recipe, self._recipe.suites[0])

    def built(self, tree: Tree, written_by: Callable[[Step], Tree], run: RunResult) -> Tree:
        products = self._products(tree)
        run.blocked_plugins += [p for p in projects.pytest_plugins(products) if p not in self._recipe.plugins]
        return products

    def cached(self, files: Tree) -> Tree:
        return self._bytecode.matching(files)

    def keep(self, files: Tree, session: Session) -> None:
        if compiled := session.collect("repo", ".pyc"):
            self._bytecode.keep(files, compiled.written)
