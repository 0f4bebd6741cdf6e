"""Describes concessions: the parts of a twin's renaming that can be undone when the twin's tests fail.

A concession is a line of text, such as `freeze size`, because it is stored in files: the twin's `twin.json`, and the
task set's list of repairs for each repository.
"""

from collections.abc import Collection
from dataclasses import dataclass

NO_MODULE_MOVES = "keep modules in their folders"
# A package's name is replaced either wherever it stands as a word, or only where it plainly means the package.
# This concession swaps the planner's choice between the two.
SWAP_PACKAGE_RULE = "read the package's name the other way"


def freeze_name(name: str) -> str:
    """Return the line `freeze NAME`, which tells a twin's renaming to leave that name unchanged everywhere."""
    return f"freeze {name}"


def keep_name_in_strings(name: str) -> str:
    """Return the line `unquote NAME`, which tells a twin's renaming to change that name in code but not in strings."""
    return f"unquote {name}"


def keep_string(path: str, text: str) -> str:
    """Return the line `keep PATH TEXT`, which tells a twin's renaming to leave one string or comment unchanged.

    `path` is the file that holds the string or comment, and `text` is its original text.
    """
    return f"keep {path} {text}"


@dataclass(frozen=True)
class Concessions:
    """The parts of a twin's renaming that were undone so that its tests pass.

    Each part is a line of text, such as `freeze size`, which means that the name `size` must not be renamed.
    """

    lines: Collection[str]

    @property
    def frozen_names(self) -> set[str]:
        """Return the names that must not be renamed anywhere."""
        return self._arguments_after(freeze_name(""))

    @property
    def names_kept_in_strings(self) -> set[str]:
        """Return the names that may be renamed in code, but must stay unchanged inside strings."""
        return self._arguments_after(keep_name_in_strings(""))

    def keeps_string(self, path: str, text: str) -> bool:
        """Return whether the string or comment `text`, in the file at `path`, must be left out of the renaming."""
        return keep_string(path, text) in self.lines

    def _arguments_after(self, prefix: str) -> set[str]:
        """Return the rest of each line that starts with `prefix`.

        With the prefix `freeze `, the line `freeze size` in `self.lines` gives `size`.
        """
        return {line.removeprefix(prefix) for line in self.lines if line.startswith(prefix)}
