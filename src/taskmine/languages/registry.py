"""The languages, what each must provide, and which one a file or a runner belongs to."""

from collections.abc import Callable, Collection, Mapping, Sequence
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from taskmine.core.errors import InputError
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree, is_within
from taskmine.languages.parsed import Definition, ParsedCode
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.running import PortableSteps, RunRequest, RunResult
from taskmine.languages.search import ChangeUnderTest, EnvironmentSearch
from taskmine.sandbox.backends import Runtime
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.session import Session
from taskmine.sandbox.steps import Step


class _Marks(NamedTuple):
    suffixes: tuple[str, ...]
    runners: tuple[str, ...]


CONFIGURED = "junit"  # has no files of its own: the settings describe it, and it then stands for all
LANGUAGES = {
    "python": _Marks((".py",), ("pytest", "unittest", "django")),
    "node": _Marks((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), ("jest", "vitest", "mocha", "node")),
    "go": _Marks((".go",), ("go",)),
    CONFIGURED: _Marks((), ("junit",)),
}


class Kit(Protocol):
    """What one language brings to a bench."""

    def volumes(self) -> Mapping[str, str]:
        """Installed on first use. Raises NoEnvironment."""

    def built(self, tree: Tree, written_by: Callable[[Step], Tree], run: RunResult) -> Tree:
        """The files below /task that building a tree adds. `written_by` runs a step on it. Raises BuildFailed."""

    def staged(self, tree: Tree, written_by: Callable[[Step], Tree]) -> tuple[Tree, Mapping[str, str]]:
        """Likewise for somebody who is to work on the tree, with their variables."""

    def cached(self, files: Tree) -> Tree:
        """What earlier runs compiled from these very files."""

    def keep(self, files: Tree, session: Session) -> None:
        """Take what a run of trusted code compiled."""


class DockerfilePart(NamedTuple):
    """A language's part of a Dockerfile and of its context."""

    steps: Sequence[str]
    files: Mapping[str, bytes]


class Language(Protocol):
    """The module `sandbox.NAME.language`, or its LANGUAGE."""

    def search(self, sandbox: Sandbox, subject: ChangeUnderTest) -> EnvironmentSearch: ...

    def kit(self, sandbox: Sandbox, setup: TaskSetup, settings: RepositorySettings, trusted: bool) -> Kit: ...

    def runtime(self, sandbox: Sandbox, environment: Environment) -> Runtime: ...

    def test_step(
        self,
        setup: TaskSetup,
        tree: Tree,
        suite: Suite,
        own: list[str] | None,
        request: RunRequest,
        done: Sequence[str],
    ) -> Step:
        """`own` is the suite's share of the request's files, and `done` the tests that need no second turn."""

    def portable(self, setup: TaskSetup, tree: Tree, request: RunRequest) -> PortableSteps: ...

    def base(self, environment: Environment) -> DockerfilePart:
        """How a Dockerfile starts, if this language is its first."""

    def image(self, environment: Environment) -> DockerfilePart: ...


class Reader(Protocol):
    """The module `sandbox.NAME.reader`, for a language that has files of its own."""

    def is_test_module(self, path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool: ...

    def definitions(self, file: File) -> dict[str, Definition]:
        """By the name that `test_name` gives."""

    def test_name(self, test: str) -> str: ...

    def count_tests(self, file: File) -> int:
        """Roughly, without running anything."""

    def without_tests(self, file: File, names: Collection[str]) -> File: ...

    def read_code(self, path: str, file: File | None) -> ParsedCode | None: ...

    def module_name(self, path: str, roots: Sequence[str]) -> str: ...


def language(name: str) -> Language:
    if name not in LANGUAGES:
        raise InputError(f"This taskmine has no ecosystem called {name!r}; upgrade it.")
    module = import_module(f"taskmine.languages.{name}.language")
    return cast(Language, getattr(module, "LANGUAGE", module))


def runs(suite: Suite, path: str) -> bool:
    """Whether a test file may be this suite's. One of no known language, such as a doctest, may be any suite's."""
    name = language_of(path)
    known = not name or suite.runner in LANGUAGES[name].runners + LANGUAGES[CONFIGURED].runners
    return known and is_within(path, suite.root)


def language_of(path: str) -> str | None:
    return next((name for name, marks in LANGUAGES.items() if path.endswith(marks.suffixes)), None)
