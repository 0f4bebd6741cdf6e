"""The default way to build a work tree in a sandbox, and to keep what was compiled for later runs."""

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

RunStep = Callable[[Step], Tree]  # Runs a step on the tree being built, and returns what it wrote. Raises BuildFailed.
_TreeKey = frozenset[tuple[str, File]]


@dataclass(frozen=True)
class BuildProducts:
    """What building a work tree for a test run adds to it."""

    files: Tree  # By their paths below /task.
    blocked_plugins: list[str] = field(default_factory=list)  # Runner plug-ins that this tree has and the fix has not.


class TreeBuilder:
    """Installs one language's environment for a `TestRunner`, and builds the work trees that it is given.

    Only a `trusted` builder, which sees nothing but a repository's own commits, may write to lasting caches.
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
        """Install the environment on first use, and return its volumes by folder. Raises NoEnvironment."""
        environment = self.setup.environment
        try:
            return self.runtime.install(self.sandbox, environment, self.settings)
        except InstallFailed as failure:
            cause = one_line(last_error(str(failure)))
            message = f"Environment {environment.id} cannot be rebuilt ({cause}); supply that package."
            raise NoEnvironment(message, str(failure)) from None

    def build_for_tests(self, tree: Tree, run_step: RunStep) -> BuildProducts:
        """Build a tree with the fix's runner settings, and return what that adds. Raises BuildFailed."""
        if not any(suite.build for suite in self.setup.recipe.suites):
            return BuildProducts({})
        key = frozenset(tree.items())
        if key not in self._builds:
            self._builds[key] = run_step(self.runtime.build_step(self.setup, restore=True))
        return BuildProducts(self._builds[key])

    def build_for_agent(self, tree: Tree, run_step: RunStep) -> Tree:
        """Build a tree using nothing of the fix, and return the files that this adds. Raises BuildFailed."""
        return run_step(self.runtime.build_step(self.setup, restore=False))

    def compiled_files(self, files: Tree) -> Tree:
        """Return what earlier runs compiled from these very files, to be laid beside them."""
        return self._compiler_cache(files)

    def keep_compiled(self, files: Tree, session: Session) -> None:
        """Take from a sandbox what a trusted run compiled from these files, for `compiled_files` to give back."""
        collected = session.collect(CACHE.removeprefix(f"{TASK}/"))
        if collected:
            regular_files = {path: file for path, file in collected.written.items() if file.mode != LINK}
            self._compiler_cache(files).update(regular_files)

    def _compiler_cache(self, files: Tree) -> dict[str, File]:
        """Return the compiler's cache for one exact work tree.

        Trees cannot share a cache: some tools tell files apart by time and size, and every tree has the same times.
        """
        key = frozenset((path, file) for path, file in files.items() if path.startswith("repo/"))
        return self._compiler_caches.setdefault(key, {})
