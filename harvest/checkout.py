"""A commit's files as a checkout would have them, built from objects: `git archive` drops and rewrites files."""

import re
from contextlib import closing
from pathlib import Path

from taskmine.core.errors import InputError
from taskmine.core.tree import File, git_mode, is_safe, under
from taskmine.mining.repository import SUBMODULE, Repository

_LFS_POINTER = re.compile(rb"version \S*git-lfs\S*\r?\noid sha256:([0-9a-f]{64})\r?\n")


class Checkout:
    """Submodules and LFS files come from what the repository has already downloaded. The rest is named."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository, self._commit = repository, commit
        self._common = Path(repository.repo.common_dir)
        self.files: dict[str, File] = {}
        self.unavailable: list[str] = []
        submodules, small = {}, []
        for path, mode, oid, size in repository.entries(commit, sizes=True):
            if not is_safe(path):
                raise InputError(f"Commit {commit[:10]} holds the path {path!r}, which no checkout may have.")
            if mode == SUBMODULE:
                submodules[path] = oid
            elif not size.isdigit():  # a partial clone
                self.unavailable.append(path)
            else:
                self.files[path] = repository.file(git_mode(mode), oid)
                small += [path] * (100 < int(size) < 200)
        if any(b"filter=lfs" in file.read() for path, file in self.files.items() if path.endswith(".gitattributes")):
            self._add_large_files(small)
        for path, oid in submodules.items():
            self._add_submodule(path, oid)

    def _add_large_files(self, maybe_pointers: list[str]) -> None:
        for path in maybe_pointers:
            if pointer := _LFS_POINTER.match(self.files[path].read()):
                oid = pointer[1].decode()
                stored = self._common / "lfs/objects" / oid[:2] / oid[2:4] / oid
                if stored.is_file():
                    self.files[path] = File(self.files[path].mode, oid, stored.read_bytes)
                else:
                    self.unavailable.append(path)

    def _add_submodule(self, path: str, commit: str) -> None:
        listing = self._repository.run("config", "-z", "--blob", f"{self._commit}:.gitmodules", "--list", check=False)
        names = re.findall(rf"submodule\.([^\0]*)\.path\n{re.escape(path)}\0", listing)
        places = [self._common / "modules" / name for name in names if is_safe(name)]
        for place in (*places, self._repository.path / path / ".git"):
            if (place / "HEAD").exists():
                with closing(Repository(place)) as submodule:
                    if submodule.resolve(commit):
                        inner = Checkout(submodule, commit)
                        self.files |= under(path, {name: file.held() for name, file in inner.files.items()})
                        self.unavailable += [f"{path}/{name}" for name in inner.unavailable]
                        return
        self.unavailable.append(path)
