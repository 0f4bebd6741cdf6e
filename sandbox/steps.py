"""The seam between a language and everything above it: finding an environment, and running tests in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from taskmine.core.tree import Tree

if TYPE_CHECKING:
    pass
PYTHON = "TASKMINE_PYTHON"  # the variable by which a sandbox tells a step where its Python is


@dataclass(frozen=True)
class Step:
    """A shell script, and the files below /task that it needs beside the tree."""

    script: str
    variables: Mapping[str, str]
    files: Tree
