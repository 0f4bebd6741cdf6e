"""A commit's files as a checkout would have them, read from git's objects without touching the work tree.

`git archive` would not do, since it drops and rewrites files as `.gitattributes` tells it to.
"""

import re
from contextlib import closing
from pathlib import Path

from taskmine.core.errors import InputError
from taskmine.core.tree import File, git_mode, is_safe, prefix_paths
from taskmine.mining.repository import SUBMODULE_MODE, Repository

# In place of a large file, Git LFS commits a pointer: `version https://git-lfs...`, then `oid sha256:...` and a size.
_LFS_POINTER = re.compile(rb"version \S*git-lfs\S*\r?\noid sha256:([0-9a-f]{64})\r?\n")
_LFS_POINTER_SIZES = range(101, 200)


class Checkout:
    """The files that checking out one commit would give, including those of submodules and Git LFS.

    `files` maps each path to its file. Nothing is fetched, so `unavailable` lists the paths whose content the clone has
    not downloaded. Raises InputError if the commit has a path that git itself would refuse to check out.
    """

    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository = repository
        self._commit = commit
        self._git_folder = Path(repository.repo.common_dir)
        self.files: dict[str, File] = {}
        self.unavailable: list[str] = []
        submodules = {}
        possible_pointers = []
        for entry in repository.entries(commit, sizes=True):
            if not is_safe(entry.path):
                raise InputError(f"Commit {commit[:10]} holds the path {entry.path!r}, which no checkout may have.")
            if entry.mode == SUBMODULE_MODE:
                submodules[entry.path] = entry.oid
            elif entry.size is None:
                self.unavailable.append(entry.path)
            else:
                self.files[entry.path] = repository.file(git_mode(entry.mode), entry.oid)
                if entry.size in _LFS_POINTER_SIZES:
                    possible_pointers.append(entry.path)
        if self._uses_lfs():
            for path in possible_pointers:
                self._fill_in_large_file(path)
        for path, submodule_commit in submodules.items():
            self._fill_in_submodule(path, submodule_commit)

    def _uses_lfs(self) -> bool:
        return any(b"filter=lfs" in file.read() for path, file in self.files.items() if path.endswith(".gitattributes"))

    def _fill_in_large_file(self, path: str) -> None:
        """If the file at `path` is a Git LFS pointer, replace it in `self.files` with the real content.

        If the clone has not downloaded that content, add `path` to `self.unavailable` instead.
        """
        pointer = _LFS_POINTER.match(self.files[path].read())
        if not pointer:
            return
        oid = pointer[1].decode()
        stored = self._git_folder / "lfs/objects" / oid[:2] / oid[2:4] / oid
        if stored.is_file():
            self.files[path] = File(self.files[path].mode, oid, stored.read_bytes)
        else:
            self.unavailable.append(path)

    def _fill_in_submodule(self, path: str, commit: str) -> None:
        """Add the files of the submodule at `path` to `self.files`, as they are in the submodule's `commit`.

        They are read from a local clone of the submodule. If no local clone has that commit, `path` is added to
        `self.unavailable` instead.
        """
        for clone in self._submodule_clones(path):
            with closing(Repository(clone)) as submodule:
                if submodule.resolve(commit):
                    inner = Checkout(submodule, commit)
                    # The files are read now, because the submodule's repository is about to be closed.
                    self.files |= prefix_paths(
                        path, {name: file.copy_into_memory() for name, file in inner.files.items()}
                    )
                    self.unavailable += [f"{path}/{name}" for name in inner.unavailable]
                    return
        self.unavailable.append(path)

    def _submodule_clones(self, path: str) -> list[Path]:
        """Return the git folders on this machine that may hold the submodule at a path."""
        listing = self._repository.run("config", "-z", "--blob", f"{self._commit}:.gitmodules", "--list", check=False)
        # Each setting is listed as `submodule.NAME.path`, a newline, the path and a NUL.
        names = re.findall(rf"submodule\.([^\0]*)\.path\n{re.escape(path)}\0", listing)
        places = [self._git_folder / "modules" / name for name in names if is_safe(name)]
        places.append(self._repository.path / path / ".git")
        return [place for place in places if (place / "HEAD").exists()]
