"""Loading GitPython, reading git's error messages, and running several git commands at once."""

import os
import re
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from taskmine.core.errors import MachineryError, one_line

T = TypeVar("T")

# These options keep the user's git settings from changing what a diff says.
PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--diff-algorithm=myers", "--ignore-submodules=none")

# This matches the `user:token@` of `https://user:token@host/repository`.
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
# A program that a git hook starts inherits these variables, and they would point every command at another repository.
_LOCATION_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
)


def load_gitpython() -> Any:
    """Import and return GitPython's `git` module. Raises MachineryError if git is not installed.

    The import is not at the top of the file because it is slow, and fails with a traceback where there is no git. This
    also removes GIT_DIR and similar variables from `os.environ`, since they would point git at another repository.
    """
    if not shutil.which("git"):
        raise MachineryError("git is not installed; install version 2.31 or later.")
    # A filtered copy of the variables would not do: GitPython reads `os.environ` itself, and passes all of it to git.
    for name in _LOCATION_VARIABLES:
        os.environ.pop(name, None)
    import git

    return git


def without_credentials(text: str) -> str:
    """Return the text with the user name and password taken out of every URL in it."""
    return _CREDENTIALS.sub("", text)


def git_error_message(error: Any) -> str:
    """Return the line of a failed git command's output that says what went wrong, without any credentials."""
    # GitPython wraps the output as `stderr: '...'`.
    text = re.sub(r"^\s*stderr: '|'$", "", str(error.stderr))
    fatal_line = next((line for line in text.splitlines() if "fatal:" in line), text)
    return one_line(without_credentials(fatal_line), 200)


def read_in_parallel(reads: Iterable[Callable[[], dict[str, T]]]) -> dict[str, T]:
    """Call the functions in `reads` on several threads, and merge the dicts that they return into one.

    Each function is expected to run git and return a dict keyed by commit hash. After an error or an interrupt, no
    further function is started.
    """
    merged: dict[str, T] = {}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for facts in pool.map(lambda read: read(), reads):
            merged.update(facts)
    return merged
