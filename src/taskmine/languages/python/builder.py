"""Installing a Python environment for a test run, building the project in each work tree, and keeping bytecode."""

from collections.abc import Mapping
from datetime import date
from functools import cached_property

from taskmine.core.tree import File, Tree
from taskmine.languages.builder import BuildProducts, RunStep, TreeBuilder
from taskmine.languages.python import projects
from taskmine.languages.python.bytecode import BytecodeCache
from taskmine.languages.python.installer import Installer
from taskmine.languages.python.installer_errors import installer_error_summary
from taskmine.languages.python.runtime import import_roots_file
from taskmine.languages.search import NoEnvironment
from taskmine.sandbox.contract import Runtime
from taskmine.sandbox.paths import ENVIRONMENT
from taskmine.sandbox.session import Session
from taskmine.sandbox.volumes import InstallFailed


class PythonBuilder(TreeBuilder):
    """Builds a tree's projects with their own build back ends, in a sandbox apart from the one that runs the tests."""

    @cached_property
    def volumes(self) -> Mapping[str, str]:
        """Install the virtual environment on first use, and return its volume by folder. Raises NoEnvironment."""
        return {ENVIRONMENT: self._install(self.setup.environment.pins)}

    def build_for_tests(self, tree: Tree, run_step: RunStep) -> BuildProducts:
        """Build a tree's projects, and name the pytest plug-ins that they declare and the fix's do not."""
        files = self._build_projects(tree)
        blocked = [plugin for plugin in projects.pytest_plugins(files) if plugin not in self.setup.recipe.plugins]
        return BuildProducts(files, blocked)

    def build_for_agent(self, tree: Tree, run_step: RunStep) -> Tree:
        """Build a tree's projects, and return the files that let an agent import them."""
        return {**self._build_projects(tree), **import_roots_file(self.setup.recipe)}

    def compiled_files(self, files: Tree) -> Tree:
        """Return the cached bytecode of the Python files among these."""
        return self._bytecode.compiled_from(files)

    def keep_compiled(self, files: Tree, session: Session) -> None:
        """Store the bytecode that a trusted run wrote, for later runs on the same source files."""
        collected = session.collect("repo", ".pyc")
        if collected:
            self._bytecode.keep(files, collected.written)

    @cached_property
    def _system(self) -> Runtime:
        return self.runtime.sandbox_runtime(self.sandbox, self.setup.environment)

    @cached_property
    def _bytecode(self) -> BytecodeCache:
        environment = self.setup.environment
        pinned = (pin.partition("==")[2] for pin in environment.pins if pin.startswith("pytest=="))
        # Compiling can warn, and a suite may turn warnings into errors. It must not be spared them by another's cache.
        settings = [file.read() for file in self.setup.runner_settings.values()]
        filters_warnings = any(b"filterwarnings" in text or b"-W" in text for text in settings)
        return BytecodeCache(environment.interpreter, next(pinned, None), (self._system.identity, filters_warnings))

    @cached_property
    def _project_builder(self) -> projects.ProjectBuilder:
        tools = self._install(self.setup.environment.build_pins)
        recipe = self.setup.recipe
        return projects.ProjectBuilder(self.sandbox, self._system, tools, recipe.version, recipe.limits, self.trusted)

    def _build_projects(self, tree: Tree) -> dict[str, File]:
        files: dict[str, File] = {}
        for folder in self.setup.recipe.projects:
            files.update(self._project_builder.build(tree, folder))
        return files

    def _install(self, pins: tuple[str, ...]) -> str:
        """Install exact packages unless they are cached, and return the name of their volume. Raises NoEnvironment."""
        environment = self.setup.environment
        installer = Installer(self.sandbox, self._system, self.settings.index_url, environment.indexes)
        day = date.fromisoformat(environment.resolved_as_of) if environment.resolved_as_of else None
        try:
            return installer.install(pins, day)
        except InstallFailed as failure:
            cause = installer_error_summary(str(failure))
            raise NoEnvironment(
                f"Environment {environment.id}, made on {environment.platform}, cannot be rebuilt on "
                f"{self._system.platform} ({cause}); supply that package, or use the first platform.",
                str(failure),
            ) from None
