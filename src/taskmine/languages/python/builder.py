"""Preparing a Python test run: installing the packages, building the project, and caching bytecode for later runs."""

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
    """Installs a task's Python environment, and builds the repository's projects from the code under test.

    Each project is built by its own build back end, such as setuptools. Builds and tests run in separate sandboxes.
    """

    @cached_property
    def volumes(self) -> Mapping[str, str]:
        """Install the virtual environment on first use, and return a dict from its mount path to its volume's name.

        A volume is a cached folder that sandboxes mount. Raises NoEnvironment if the installation fails.
        """
        return {ENVIRONMENT: self._install(self.setup.environment.pins)}

    def build_for_tests(self, tree: Tree, run_step: RunStep) -> BuildProducts:
        """Build the Python projects in `tree`, and return the built files and the pytest plug-ins to disable.

        A plug-in is disabled if the code in `tree` registers it and the real fix did not. `run_step` is not used.
        """
        files = self._build_projects(tree)
        blocked = [plugin for plugin in projects.pytest_plugins(files) if plugin not in self.setup.recipe.plugins]
        return BuildProducts(files, blocked)

    def build_for_agent(self, tree: Tree, run_step: RunStep) -> Tree:
        """Build the Python projects in `tree`, and return the files that an agent needs in order to import them."""
        return {**self._build_projects(tree), **import_roots_file(self.setup.recipe)}

    def compiled_files(self, files: Tree) -> Tree:
        """Return the .pyc files that earlier runs cached for the Python source files in `files`."""
        return self._bytecode.compiled_from(files)

    def keep_compiled(self, files: Tree, session: Session) -> None:
        """Copy the .pyc files that a test run wrote in the sandbox `session` into the cache, for later runs to reuse.

        `files` are the source files that the run was given. Call this only for runs of the repository's own commits,
        never for an agent's attempt.
        """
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
        # Compiling can raise warnings, and cached bytecode would hide them. A suite that filters warnings may turn them
        # into errors, so it must not share a cache with suites that do not.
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
        """Install the pinned packages, and return the name of their volume (a cached folder that sandboxes mount).

        An existing volume is reused. Raises NoEnvironment if the installation fails.
        """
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
