"""The table of languages, and which of them a file or a test suite belongs to."""

from taskmine.core.errors import InputError
from taskmine.core.tree import is_within
from taskmine.languages.go import language as go
from taskmine.languages.junit import language as junit
from taskmine.languages.language import Language
from taskmine.languages.node import language as node
from taskmine.languages.python import language as python
from taskmine.languages.recipe import Suite

# This one has no files of its own. It stands in for all languages when the settings give a test command under `junit`.
CONFIGURED = "junit"

# Each key is stored as an environment's `ecosystem`. The first is assumed when a repository shows no sign of any.
LANGUAGES: dict[str, Language] = {
    "python": python,
    "node": node,
    "go": go,
    CONFIGURED: junit,
}


def language_named(name: str) -> Language:
    """Return the language that an environment names as its ecosystem. Raises InputError for an unknown one."""
    if name not in LANGUAGES:
        raise InputError(f"This taskmine has no ecosystem called {name!r}; upgrade it.")
    return LANGUAGES[name]


def language_of(path: str) -> str | None:
    """Return the name of the language that a file is written in, judged by its suffix, or None if it is unknown."""
    for name, candidate in LANGUAGES.items():
        if path.endswith(candidate.suffixes):
            return name
    return None


def could_run(suite: Suite, path: str) -> bool:
    """Return whether a suite's runner could run a test file.

    A file in no known language, such as a doctest, could be run by any suite in a folder above it.
    """
    if not is_within(path, suite.root):
        return False
    name = language_of(path)
    return name is None or suite.runner in LANGUAGES[name].runners + LANGUAGES[CONFIGURED].runners
