"""The default way to build a project in a sandbox, and to save compiler output so that later runs are faster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from taskmine.core.errors import last_error, one_line
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import LINK, File, Tree
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.runtime import CACHE, LanguageRuntime
from taskmine.languages.search import NoEnvironment
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.paths import TASK
from taskmine.sandbox.session import Session
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import InstallFailed

# Runs a shell step on the code being built, and returns the files that it wrote. Raises BuildFailed.
RunStep = Callable[[Step], Tree]
_TreeKey = frozenset[tuple[str, File]]


@dataclass(frozen=True)
class BuildProducts:
    """The files that a project's build wrote, and any test runner plug-ins that must not be loaded."""

    files: Tree  # Keyed by path relative to /task.
    # Test runner plug-ins that the built code has but the fix lacks.
    blocked_plugins: list[str] = field(default_factory=list)


class TreeBuilder:
    """Installs one language's environment and builds the project's code, on behalf of a `TestRunner`.

    `trusted` lets the builder write to shared caches. Set `trusted` only for the repository's own commits, never for an
    agent's attempt.
    """

    def __init__(
        self, runtime: LanguageRuntime, sandbox: Sandbox, setup: TaskSetup, settings: RepositorySettings, trusted: bool
    ) -> None:
        self.runtime = runtime
        self.sandbox = sandbox
        self.setup = setup
        self.settings = settings
        self.trusted = trusted
        self._builds: dict[_TreeKey, Tree] = {}
        self._compiler_caches: dict[_TreeKey, dict[str, File]] = {}

    @cached_property
    def volumes(self) -> Mapping[str, str]:
        """Install the environment on first use, and return the volumes (cached folders) that hold it.

        The result maps each mount point in the sandbox to the name of a volume. Raises NoEnvironment if the install
        fails.
        """
        environment = self.setup.environment
        try:
            return self.runtime.install(self.sandbox, environment, self.settings)
        except InstallFailed as failure:
            cause = one_line(last_error(str(failure)))
            message = f"Environment {environment.id} cannot be rebuilt ({cause}); supply that package."
            raise NoEnvironment(message, str(failure)) from None

    def build_for_tests(self, tree: Tree, run_step: RunStep) -> BuildProducts:
        """Run the project's build commands on `tree` before a test run, and return the files that they write.

        The test runner's settings files are first replaced by the fix's copies. `run_step` runs the build script in the
        sandbox. The result is remembered, so the same tree is built only once. Raises BuildFailed.
        """
        if not any(suite.build for suite in self.setup.recipe.suites):
            return BuildProducts({})
        key = frozenset(tree.items())
        if key not in self._builds:
            self._builds[key] = run_step(self.runtime.build_step(self.setup, restore=True))
        return BuildProducts(self._builds[key])

    def build_for_agent(self, tree: Tree, run_step: RunStep) -> Tree:
        """Build the code that an agent will work on, and return the files that the build writes.

        No file from the fix is used, not even its test settings. `run_step` runs the build script on `tree` in the
        sandbox. Raises BuildFailed.
        """
        return run_step(self.runtime.build_step(self.setup, restore=False))

    def compiled_files(self, files: Tree) -> Tree:
        """Return the compiler cache from earlier test runs of exactly the code in `files`.

        The caller copies the cache into the sandbox. The cache is empty if nothing was saved.
        """
        return self._compiler_cache(files)

    def keep_compiled(self, files: Tree, session: Session) -> None:
        """Copy the compiler cache out of the sandbox after a test run, for use in later runs of the same code.

        `files` is the code that was tested. Call this only for the repository's own commits, never for an agent's
        attempt.
        """
        collected = session.collect(CACHE.removeprefix(f"{TASK}/"))
        if collected:
            regular_files = {path: file for path, file in collected.written.items() if file.mode != LINK}
            self._compiler_cache(files).update(regular_files)

    def _compiler_cache(self, files: Tree) -> dict[str, File]:
        """Return the mutable dict of saved compiler output for the code in `files`. The dict starts empty.

        Each version of the code needs its own cache, because a compiler could miss an edit. Some compilers compare only
        a file's size and modification time, and taskmine uses the same modification times in every version.
        """
        key = frozenset((path, file) for path, file in files.items() if path.startswith("repo/"))
        return self._compiler_caches.setdefault(key, {})
