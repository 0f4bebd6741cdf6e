"""Which files of a work tree make up an attempt.

One rule serves an agent's sandbox, `grade --dir` and an exported task. A path that the start or the real fix has always
counts. Any other file is left out if it is scratch (a cache, a virtual environment, installed packages, or a product of
the build that prepared the work tree), or if the work tree's own .gitignore files ignore it.
"""

import os
import posixpath
import stat
from typing import Any, Callable, Dict, Iterable, List, Mapping, Optional, Sequence, Set

from taskmine.tasks.rules.gitignore import ignored_paths
from taskmine.tasks.rules.overlay import folders_above, is_within, overlay

_SCRATCH_FOLDER_NAMES = (
    ".git",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".venv",
)
# A folder of any name is a virtual environment or a cache if it holds one of these.
_SCRATCH_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")
# Package managers leave one of these in a node_modules. One without any of them is a test fixture.
_INSTALL_MARKERS = (".bin", ".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")


class AttemptFilter:
    """Picks the attempt at one task out of a work tree."""

    def __init__(self, start: Mapping[str, Any], fix_paths: Iterable[str] = ()) -> None:
        """Take the tree before the fix, and the paths that the real fix adds. More of its paths do no harm."""
        self._start = start
        self._tracked_files = set(start).union(fix_paths)
        self._tracked_folders = _folders_of(self._tracked_files)

    def select(
        self,
        work_tree: Mapping[str, Any],
        staged: Optional[Mapping[str, Any]] = None,
        scratch_patterns: Sequence[str] = (),
    ) -> Dict[str, Any]:
        """Return the whole tree of the attempt: the start, with the changes in `work_tree` that count.

        `staged` is the work tree as it was handed out, after any build; by default it is the start. What a build
        changed is no part of an attempt. `scratch_patterns`, written as in .gitignore, name further scratch files.
        Raises IgnoreCheckFailed.
        """
        if staged is None:
            staged = self._start
        written = {path: file for path, file in work_tree.items() if file != staged.get(path)}
        deleted = [path for path in self._start if path in staged and path not in work_tree]
        untracked = {path for path in written if path not in self._tracked_files}
        new_work = self._without_scratch(untracked.difference(staged), work_tree)
        if scratch_patterns:
            new_work -= ignored_paths({".gitignore": os.fsencode("\n".join(scratch_patterns))}, new_work)
        if new_work:
            new_work -= ignored_paths(_ignore_files(work_tree), new_work)
        counted = {path: file for path, file in written.items() if path in self._tracked_files or path in new_work}
        return overlay(self._start, counted, deleted)

    def folder_names_to_skip(self) -> List[str]:
        """Return the names of the folders that cannot hold a part of an attempt, wherever they lie."""
        tracked_names = set(map(posixpath.basename, self._tracked_folders))
        return [name for name in _SCRATCH_FOLDER_NAMES if name not in tracked_names]

    def may_skip_folder(self, top: str, folder: str) -> bool:
        """Return whether a folder on disk holds only scratch, and need not be read. `top` is the work tree's root."""
        relative = os.path.relpath(folder, top)
        if relative in self._tracked_folders or os.path.islink(folder):
            return False
        return self._is_scratch_folder(relative, lambda path: os.path.lexists(os.path.join(top, path)))

    def _without_scratch(self, paths: Set[str], work_tree: Iterable[str]) -> Set[str]:
        """Return the paths that lie in no scratch folder."""
        if not paths:
            return set()
        existing = _folders_of(work_tree).union(work_tree)
        scratch = {folder for folder in _folders_of(paths) if self._is_scratch_folder(folder, existing.__contains__)}
        return {path for path in paths if not is_within(path, scratch)}

    def _is_scratch_folder(self, folder: str, exists: Callable[[str], bool]) -> bool:
        """Return whether a folder is scratch by its name or by a marker file in it.

        A marker that the project itself has committed, as in a template of a virtual environment, does not count.
        """
        name = posixpath.basename(folder)
        if name.lower() in _SCRATCH_FOLDER_NAMES:
            return True
        markers = _INSTALL_MARKERS if name == "node_modules" else _SCRATCH_MARKERS
        for marker in markers:
            path = folder + "/" + marker
            if exists(path) and path not in self._tracked_files and path not in self._tracked_folders:
                return True
        return False


def _folders_of(paths: Iterable[str]) -> Set[str]:
    """Return every folder that holds one of the paths, at any depth."""
    folders: Set[str] = set()
    for path in paths:
        if path.rpartition("/")[0] not in folders:
            folders.update(folders_above(path))
    return folders


def _ignore_files(tree: Mapping[str, Any]) -> Dict[str, bytes]:
    """Return the content of a tree's .gitignore files. As in git, symbolic links of that name do not count."""
    contents = {}
    for path, file in tree.items():
        *folders, name = path.split("/")
        # A copy of a file below `.git` would land in the repository that git is asked in.
        if name == ".gitignore" and not stat.S_ISLNK(file.mode) and ".git" not in map(str.lower, folders):
            contents[path] = file.read()
    return contents
