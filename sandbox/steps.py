"""The form in which a piece of work, such as an install, a build or a test run, is handed to a sandbox."""

from collections.abc import Mapping
from dataclasses import dataclass

from taskmine.core.tree import Tree

# This environment variable tells a step's script where the sandbox's Python interpreter is.
PYTHON_VARIABLE = "TASKMINE_PYTHON"


@dataclass(frozen=True)
class Step:
    """A shell script, its environment variables, and the files that it needs besides the repository's.

    The paths of `files` are relative to the sandbox's /task folder.
    """

    script: str
    variables: Mapping[str, str]
    files: Tree
