"""The `Step` class, which describes one piece of work for a sandbox, such as an install or a test run."""

from collections.abc import Mapping
from dataclasses import dataclass

from taskmine.core.tree import Tree

# This environment variable tells a step's script where the sandbox's Python interpreter is.
PYTHON_VARIABLE = "TASKMINE_PYTHON"


@dataclass(frozen=True)
class Step:
    """One piece of work for a sandbox, such as an install or a test run: a shell script with its variables and files.

    `files` holds the files that the script needs besides the repository's own. Their paths are relative to the
    sandbox's /task folder.
    """

    script: str
    variables: Mapping[str, str]
    files: Tree
