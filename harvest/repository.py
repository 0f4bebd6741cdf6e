"""Read-only access to a git repository, through GitPython."""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from taskmine.core import cache as store
from taskmine.core.errors import InputError, MachineryError, one_line
from taskmine.core.tree import MAX_FILES, File

if TYPE_CHECKING:
    import git

_URL = re.compile(r"[a-z][\w+.-]*://|[\w.-]+@[\w.-]+:")
_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")
# Git hooks inherit these, and they would point every command at another repository.
_LOCATING = ("DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "COMMON_DIR", "ALTERNATE_OBJECT_DIRECTORIES")
# No locks, and no fetching of objects that a partial clone lacks: either would write to the user's repository.
_READ_ONLY = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
_PLAIN = ("log.showRoot=false", "log.showSignature=false", "log.follow=false", "diff.relative=false", "color.ui=never")
PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--diff-algorithm=myers", "--ignore-submodules=none")
SUBMODULE = 0o160000
T = TypeVar("T")


def side_by_side(reads: Iterable[Callable[[], dict[str, T]]]) -> dict[str, T]:
    """What several git commands say, by commit. After an error or an interrupt, no further one is started."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return {sha: fact for found in pool.map(lambda read: read(), reads) for sha, fact in found.items()}


def _git_module() -> Any:
    if not shutil.which("git"):
        raise MachineryError("git is not installed; install version 2.31 or later.")
    for name in _LOCATING:
        os.environ.pop(f"GIT_{name}", None)
    import git

    return git


def _said(error: Any) -> str:
    text = re.sub(r"^\s*stderr: '|'$", "", str(error.stderr))
    return one_line(_USER_INFO.sub("", next((line for line in text.splitlines() if "fatal:" in line), text)), 200)


def _name(location: str) -> str:
    last = re.split(r"[/:]", location.rstrip("/").removesuffix("/.git"))[-1].removesuffix(".git")
    return re.sub(r"[^A-Za-z0-9._-]+", "-", last).strip("-._")[:80] or "repository"


class Repository:
    """Safe to share between threads, each of which gets git processes of its own."""

    def __init__(self, path: Path, name: str = "") -> None:
        self.path, self.name = path, name or _name(str(path))
        self._git = _git_module()
        self._local = threading.local()
        self._opened: list[git.Repo] = []
        self.past_files = cache(self._past_files)

    @classmethod
    def open(cls, location: str) -> "Repository":
        """A path, bare or not, or a URL, which is fetched into the cache."""
        path = Path(location).expanduser()
        if not path.exists() and _URL.match(location):
            return cls._fetch(location)
        if not location or not path.exists():
            raise InputError(f"{location!r} does not exist; give a git repository's path or URL.")
        repository = cls(path.resolve())
        try:
            repository.run("rev-parse", "--git-dir")
        except (repository._git.InvalidGitRepositoryError, NotADirectoryError):
            top = next((parent for parent in path.resolve().parents if (parent / ".git").exists()), None)
            cure = f"give {top}, with --path for a folder inside it" if top else "give a repository's path or URL"
            raise InputError(f"{location} is not a git repository; {cure}.") from None
        except MachineryError as error:
            raise InputError(str(error)) from None
        return repository

    @classmethod
    def _fetch(cls, url: str) -> "Repository":
        git, public = _git_module(), _USER_INFO.sub("", url)
        key = store.digest(public)
        folder = store.root() / "clones" / key
        with store.lock(key), git.Repo.init(folder, bare=True, initial_branch="taskmine-mainline") as clone:
            for stale in folder.rglob("*.lock"):  # from a killed fetch
                stale.unlink()
            wanted = (
                "+HEAD:refs/heads/taskmine-mainline",
                "+refs/heads/*:refs/remotes/origin/*",
                "+refs/tags/*:refs/tags/*",
            )
            try:  # the address is not saved, since it may hold a token
                clone.git.execute(
                    ["git", "fetch", "--quiet", "--update-shallow", "--no-write-fetch-head", "--", url, *wanted]
                )
            except git.GitCommandError as error:
                cure = "check the address, your access, and that it has a commit"
                raise InputError(f"{public} cannot be fetched ({_said(error)}); {cure}.") from None
        return cls(folder, _name(public))

    @property
    def repo(self) -> "git.Repo":
        if not hasattr(self._local, "repo"):
            self._local.repo = self._git.Repo(self.path, expand_vars=False)
            # GitPython would work in `core.worktree`, which a submodule gives as a relative path.
            self._local.repo.git = self._git.Git(self.path)
            self._local.repo.git.update_environment(**_READ_ONLY)
            self._opened.append(self._local.repo)
        return self._local.repo  # type: ignore[no-any-return]

    def close(self) -> None:
        while self._opened:
            self._opened.pop().git.clear_cache()

    def _execute(self, arguments: tuple[str, ...], **options: Any) -> Any:
        command = ["git", *(part for setting in _PLAIN for part in ("-c", setting)), *arguments]
        return self.repo.git.execute(command, env={"GIT_FLUSH": "0"}, **options)  # or it writes each commit singly

    def _failed(self, error: Any) -> MachineryError:
        cure = "check it with `git fsck`, or mine a full clone"
        if "dubious ownership" in str(error.stderr):
            cure = f"run `git config --global --add safe.directory {self.path}`"
        elif "diff-merges" in str(error.stderr):
            cure = "install git 2.31 or later"
        return MachineryError(f"git cannot read {self.path} ({_said(error)}); {cure}.")

    def run(self, *arguments: str, check: bool = True, given: str = "") -> str:
        options = {"stdout_as_string": False, "strip_newline_in_stdout": False, "with_exceptions": check}
        try:
            with tempfile.TemporaryFile() as stream:
                os.pwrite(stream.fileno(), given.encode(), 0)
                output = self._execute(arguments, istream=stream, **options)
        except self._git.GitCommandError as error:
            raise self._failed(error) from None
        return os.fsdecode(output)

    def stream(self, *arguments: str) -> Iterator[str]:
        """A command's NUL-separated fields, as they come."""
        process, rest = self._execute(arguments, as_process=True), b""
        while chunk := process.stdout.read1(1 << 16):
            whole, separator, rest = (rest + chunk).rpartition(b"\0")
            if separator:
                yield from os.fsdecode(whole).split("\0")
        try:
            process.wait()
        except self._git.GitCommandError as error:
            raise self._failed(error) from None

    def resolve(self, name: str) -> str | None:
        found = self.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", check=False)
        return found.strip() or None

    def blob(self, oid: str) -> bytes:
        try:
            return bytes(self.repo.git.get_object_data(oid)[3])
        except ValueError:
            raise MachineryError(f"{self.path} lacks the object {oid}; mine a full clone.") from None

    def file(self, mode: int, oid: str) -> File:
        return File(mode, oid, partial(self.blob, oid))

    def entries(self, commit: str, sizes: bool = False) -> Iterator[tuple[str, int, str, str]]:
        """Each path of a commit's tree, with its mode, its object and, if asked for, its size (`BAD` if absent)."""
        for count, entry in enumerate(self.stream("ls-tree", "-r", "-z", "--full-tree", *["-l"] * sizes, commit)):
            if count == MAX_FILES:
                raise InputError(
                    f"Commit {commit[:10]} is over the limit of {MAX_FILES:,} files; mine a smaller repository."
                )
            facts, _, path = entry.partition("\t")
            mode, _, oid, *size = facts.split()
            yield path, int(mode, 8), oid, "".join(size)

    def files(self, commit: str) -> dict[str, File]:
        """A commit's own files, without what submodules and LFS would add."""
        return {path: self.file(mode, oid) for path, mode, oid, _ in self.entries(commit) if mode != SUBMODULE}

    @cached_property
    def tagged(self) -> set[str]:
        return set(self.run("for-each-ref", "--format=%(objectname) %(*objectname)", "refs/tags").split())

    def depth(self, commit: str) -> int:
        return int(self.run("rev-list", "--count", commit, "--"))

    def last_tag(self, commit: str) -> str | None:
        return self.run("describe", "--tags", "--abbrev=0", "--match", "*[0-9]*", commit, check=False).strip() or None

    def _past_files(self, patterns: tuple[str, ...]) -> list[tuple[str, File]]:
        """The latest thousand versions of the files that match."""
        paths = [f":(glob)**/{pattern}" for pattern in patterns]
        fields = self.stream(
            "log", "--format=", "--raw", "--root", "-z", "--no-abbrev", "--no-renames", "-n1000", "HEAD", "--", *paths
        )
        versions = {(path, facts.split()[3]) for facts, path in zip(fields, fields, strict=False)}
        return [(path, self.file(0o100644, oid)) for path, oid in sorted(versions) if oid.strip("0")]
