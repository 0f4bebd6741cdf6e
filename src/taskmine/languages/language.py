"""The interface between taskmine and one programming language.

To add a language, make a folder beside `go/`. Define the six names of `Language` in the folder's `language.py`, and
list that module in `registry.LANGUAGES`. You must write `EnvironmentSearch.first` and `LanguageRuntime.test_files`.
Every other method has a default.

`tests/languages/shell_language.py` is a complete example, and docs/development.md lists the steps.
"""

from typing import Protocol

from taskmine.languages.builder import TreeBuilder
from taskmine.languages.reader import CodeReader
from taskmine.languages.runtime import LanguageRuntime
from taskmine.languages.search import EnvironmentSearch


class Language(Protocol):
    """The names that a language's `language.py` module must define."""

    @property
    def suffixes(self) -> tuple[str, ...]:
        """Return the file name suffixes of this language's source files, such as `.go`."""

    @property
    def runners(self) -> tuple[str, ...]:
        """Return the values that `Suite.runner` can have in this language, such as `jest`."""

    @property
    def reader(self) -> CodeReader:
        """Return the object that finds tests and definitions in this language's files without running them."""

    @property
    def search(self) -> type[EnvironmentSearch]:
        """Return the class that looks for an environment in which a commit's tests in this language can run."""

    @property
    def runtime(self) -> LanguageRuntime:
        """Return the object that installs this language's environments and supplies the commands that run tests."""

    @property
    def builder(self) -> type[TreeBuilder]:
        """Return the class that builds the project before its tests run. Most languages use `TreeBuilder` itself."""
