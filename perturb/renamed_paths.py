"""Works out the path that each file and folder of a task has in the task's twin (a renamed copy)."""

from functools import cache

from taskmine.core.tree import ancestors, join
from taskmine.perturb.analysis.module_index import last_part, stem_of
from taskmine.tasks.twins.text import TextRenamer


class PathRenamer:
    """Converts any path in a repository to the corresponding path in its twin (a renamed copy)."""

    def __init__(self, new_stems: dict[str, str], text: TextRenamer) -> None:
        """Prepare to rename paths.

        `new_stems` maps old paths to new paths, for modules and their parent folders. These paths have no suffix.
        `text` renames any part of a path that `new_stems` does not cover.
        """
        self._new_stems = new_stems
        self._text = text
        self.rename = cache(self._rename)

    def _rename(self, path: str) -> str:
        """Return the new path of a file or folder."""
        if path == ".":
            return path
        if path in self._new_stems:
            return self._new_stems[path]
        is_module = path.endswith((".py", ".pyi")) and not last_part(path).startswith("__init__.")
        if is_module and stem_of(path) in self._new_stems:
            suffix = path.rpartition(".")[2]
            return f"{self._new_stems[stem_of(path)]}.{suffix}"

        folder = next(folder for folder in ancestors(path) if folder in self._new_stems or folder == ".")
        rest = path.removeprefix(f"{folder}/")
        # A path such as `templates/PACKAGE/page.html` must change just as the strings that name it do. The added slash
        # shows that the last part is a path too.
        return join(self.rename(folder), self._text.paths(f"{rest}/").removesuffix("/"))
