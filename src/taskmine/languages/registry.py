"""The table of supported languages, with functions that look a language up by its name or by a file's path."""

from taskmine.core.errors import InputError
from taskmine.core.tree import is_within
from taskmine.languages.go import language as go
from taskmine.languages.junit import language as junit
from taskmine.languages.language import Language
from taskmine.languages.node import language as node
from taskmine.languages.python import language as python
from taskmine.languages.recipe import Suite

# This language has no file suffixes. It replaces all others when the settings give a test command under `junit`.
CONFIGURED = "junit"

# Each key is stored as an environment's `ecosystem`. The first is assumed when a repository shows no sign of any.
LANGUAGES: dict[str, Language] = {
    "python": python,
    "node": node,
    "go": go,
    CONFIGURED: junit,
}


def language_named(name: str) -> Language:
    """Return the language called `name`, such as `python` or `node`. Raises InputError if there is no such language."""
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
    """Return whether `suite` could run the test file at `path`, judging by the file's folder and language.

    For a file in no known language, such as a doctest in a text file, only the folder is checked.
    """
    if not is_within(path, suite.root):
        return False
    name = language_of(path)
    return name is None or suite.runner in LANGUAGES[name].runners + LANGUAGES[CONFIGURED].runners
