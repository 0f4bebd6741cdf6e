"""The parts of a renaming that can be given up when a twin's tests fail. Each is called a concession.

A concession is a line of text, because it is stored in `twin.json` and in the task set's notes on a repository.
"""

from collections.abc import Collection
from dataclasses import dataclass

NO_MODULE_MOVES = "keep modules in their folders"
# A package's name is replaced either wherever it stands as a word, or only where it plainly means the package.
# This concession swaps the planner's choice between the two.
SWAP_PACKAGE_RULE = "read the package's name the other way"


def freeze_name(name: str) -> str:
    """Return the concession that leaves a name as it is everywhere."""
    return f"freeze {name}"


def keep_name_in_strings(name: str) -> str:
    """Return the concession that renames a name in code, but leaves it as it is inside strings."""
    return f"unquote {name}"


def keep_string(path: str, text: str) -> str:
    """Return the concession that leaves one string or comment of one file as it is."""
    return f"keep {path} {text}"


@dataclass(frozen=True)
class Concessions:
    """A collection of concessions, which answers what a renaming must leave alone."""

    lines: Collection[str]

    @property
    def frozen_names(self) -> set[str]:
        """Return the names that must stay as they are everywhere."""
        return self._arguments_after(freeze_name(""))

    @property
    def names_kept_in_strings(self) -> set[str]:
        """Return the names that must stay as they are inside strings."""
        return self._arguments_after(keep_name_in_strings(""))

    def keeps_string(self, path: str, text: str) -> bool:
        """Return whether a string or comment of a file must stay as it is."""
        return keep_string(path, text) in self.lines

    def _arguments_after(self, prefix: str) -> set[str]:
        """Return the rest of each concession's line that starts with a prefix such as `freeze `."""
        return {line.removeprefix(prefix) for line in self.lines if line.startswith(prefix)}
