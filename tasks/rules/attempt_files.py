"""The rule that says which files in an agent's working folder are part of its attempt.

A file counts if its path exists before or after the real fix. Other new files count too, except for scratch files and
files that .gitignore ignores. Scratch files are caches, virtual environments, installed packages, and files that the
project's build wrote before the agent began.

Agents' sandboxes, `taskmine grade --dir` and exported tasks all use this rule.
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
    """Separates an agent's real changes in a working folder from caches, build output and ignored files."""

    def __init__(self, start: Mapping[str, Any], fix_paths: Iterable[str] = ()) -> None:
        """Set up the filter for a task whose code before the fix is `start`.

        `fix_paths` must include the paths that the real fix adds, and may include all of the fix's paths. A file at one
        of these paths, or at a path in `start`, is never filtered out.
        """
        self._start = start
        self._tracked_files = set(start).union(fix_paths)
        self._tracked_folders = _folders_of(self._tracked_files)

    def select(
        self,
        work_tree: Mapping[str, Any],
        staged: Optional[Mapping[str, Any]] = None,
        scratch_patterns: Sequence[str] = (),
    ) -> Dict[str, Any]:
        """Return all the files of an attempt: the task's start, plus the agent's changes in `work_tree`.

        `staged` is the work tree as the agent received it, after any build; None means the start. Only differences from
        `staged` count, so the build's output is not taken for the agent's work.

        New caches, installed packages and files that .gitignore ignores are left out. `scratch_patterns` holds extra
        .gitignore patterns. Raises IgnoreCheckFailed if git cannot say which files are ignored.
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
        """Return the folder names, such as `__pycache__`, that can be skipped at any depth when reading an attempt.

        A name is left out if the task's start or fix has a folder of that name.
        """
        tracked_names = set(map(posixpath.basename, self._tracked_folders))
        return [name for name in _SCRATCH_FOLDER_NAMES if name not in tracked_names]

    def may_skip_folder(self, top: str, folder: str) -> bool:
        """Return whether `folder` is a cache, a virtual environment or the like, which is no part of an attempt.

        `folder` is a path on disk below `top`, the project's root. The result is False for a symbolic link, and for a
        folder that the project has before or after the real fix.
        """
        relative = os.path.relpath(folder, top)
        if relative in self._tracked_folders or os.path.islink(folder):
            return False
        return self._is_scratch_folder(relative, lambda path: os.path.lexists(os.path.join(top, path)))

    def _without_scratch(self, paths: Set[str], work_tree: Iterable[str]) -> Set[str]:
        """Return `paths` without the files in a cache, a virtual environment or a folder of installed packages.

        `work_tree` holds all the paths in the work tree, and is searched for the files that mark such folders.
        """
        if not paths:
            return set()
        existing = _folders_of(work_tree).union(work_tree)
        scratch = {folder for folder in _folders_of(paths) if self._is_scratch_folder(folder, existing.__contains__)}
        return {path for path in paths if not is_within(path, scratch)}

    def _is_scratch_folder(self, folder: str, exists: Callable[[str], bool]) -> bool:
        """Return whether a folder is a cache, a virtual environment, a folder of installed packages or the like.

        It is recognised by its name, such as `.venv`, or by a marker file in it, such as `pyvenv.cfg`. `exists` says
        whether the work tree has a given path. A marker that the project itself has committed, as in a template of a
        virtual environment, does not count.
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
    """Return a dict that maps the path of each .gitignore file in `tree` to its content.

    As in git, a symbolic link of that name does not count. Nor does a file inside a `.git` folder.
    """
    contents = {}
    for path, file in tree.items():
        *folders, name = path.split("/")
        # These files get copied into a temporary repository, and one below `.git` would land in its own `.git` folder.
        if name == ".gitignore" and not stat.S_ISLNK(file.mode) and ".git" not in map(str.lower, folders):
            contents[path] = file.read()
    return contents
