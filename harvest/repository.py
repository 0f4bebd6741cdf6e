"""Read-only access to a git repository, through GitPython."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from taskmine.core.errors import InputError, MachineryError
from taskmine.core.tree import MAX_FILES, PLAIN, File
from taskmine.mining.git_commands import git_error_message, load_gitpython, without_credentials
from taskmine.mining.remotes import fetch_into_cache, is_url

if TYPE_CHECKING:
    import git

SUBMODULE_MODE = 0o160000

# Git must take no lock and must not fetch the objects that a partial clone lacks: either would write to the repository.
_READ_ONLY_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
# These override the user's settings that would change the output which we parse.
_FIXED_SETTINGS = (
    *("-c", "log.showRoot=false"),
    *("-c", "log.showSignature=false"),
    *("-c", "log.follow=false"),
    *("-c", "diff.relative=false"),
    *("-c", "color.ui=never"),
)


class GitTreeEntry(NamedTuple):
    """One file or submodule in a commit."""

    path: str
    mode: int
    oid: str  # This is the id of a file's content, or the hash of a submodule's commit.
    size: int | None  # None means that sizes were not asked for, or that the clone lacks the content.


class Repository:
    """A git repository that is only ever read. It is thread-safe, since each thread runs separate git processes."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path = path
        self.name = name or _name_from(str(path))
        self.past_files = cache(self._find_past_files)
        self._git = load_gitpython()
        self._thread = threading.local()
        self._opened: list[git.Repo] = []

    @classmethod
    def open(cls, location: str) -> "Repository":
        """Open the git repository at `location`, which is a local path or a URL.

        A local repository may be bare. A URL is first fetched into a clone in taskmine's cache. Raises InputError if
        there is no readable repository at `location`.
        """
        path = Path(location).expanduser()
        if not path.exists() and is_url(location):
            return cls(fetch_into_cache(location), _name_from(without_credentials(location)))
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

    @property
    def repo(self) -> "git.Repo":
        """Return the calling thread's own GitPython object for this repository, opening it on first use."""
        if not hasattr(self._thread, "repo"):
            opened = self._git.Repo(self.path, expand_vars=False)
            # GitPython would work in `core.worktree`, which a submodule gives as a relative path.
            opened.git = self._git.Git(self.path)
            opened.git.update_environment(**_READ_ONLY_VARIABLES)
            self._opened.append(opened)
            self._thread.repo = opened
        repo: git.Repo = self._thread.repo
        return repo

    def close(self) -> None:
        """End the background git processes that GitPython keeps for reading this repository."""
        while self._opened:
            self._opened.pop().git.clear_cache()

    def run(self, *arguments: str, check: bool = True, stdin: str = "") -> str:
        """Run a git command and return its output. Raises MachineryError if it fails, unless `check` is false."""
        try:
            with tempfile.TemporaryFile() as stream:
                os.pwrite(stream.fileno(), stdin.encode(), 0)
                output = self._execute(
                    arguments,
                    istream=stream,
                    stdout_as_string=False,
                    strip_newline_in_stdout=False,
                    with_exceptions=check,
                )
        except self._git.GitCommandError as error:
            raise self._explain(error) from None
        return os.fsdecode(output)

    def stream(self, *arguments: str) -> Iterator[str]:
        """Run a git command and yield its NUL-terminated fields as they come. Raises MachineryError if it fails."""
        process = self._execute(arguments, as_process=True)
        unfinished = b""
        while chunk := process.stdout.read1(1 << 16):
            finished, separator, unfinished = (unfinished + chunk).rpartition(b"\0")
            if separator:
                yield from os.fsdecode(finished).split("\0")
        try:
            process.wait()
        except self._git.GitCommandError as error:
            raise self._explain(error) from None

    def resolve(self, name: str) -> str | None:
        """Return the full hash of the commit that a branch, tag or short hash names, or None if it names none."""
        found = self.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", check=False)
        return found.strip() or None

    def file(self, mode: int, oid: str) -> File:
        """Return a `File` for the git blob with the id `oid`. Its content is not read until it is asked for."""
        return File(mode, oid, partial(self._read_blob, oid))

    def entries(self, commit: str, sizes: bool = False) -> Iterator[GitTreeEntry]:
        """Yield every file and submodule of a commit. File sizes are filled in only if `sizes` is true.

        Raises InputError if the commit has too many files (more than `MAX_FILES`).
        """
        options = ["-r", "-z", "--full-tree"]
        if sizes:
            options.append("-l")
        for count, line in enumerate(self.stream("ls-tree", *options, commit)):
            if count == MAX_FILES:
                raise InputError(
                    f"Commit {commit[:10]} is over the limit of {MAX_FILES:,} files; mine a smaller repository."
                )
            # A line is `MODE TYPE OID [SIZE]`, a tab and the path. The size of absent content is `BAD`.
            facts, _, path = line.partition("\t")
            fields = facts.split()
            size = int(fields[3]) if sizes and fields[3].isdigit() else None
            yield GitTreeEntry(path, int(fields[0], 8), fields[2], size)

    def files(self, commit: str) -> dict[str, File]:
        """Return a dict that maps each path in a commit to its file.

        Submodules are left out, and a Git LFS file has its pointer in place of its real content.
        """
        entries = self.entries(commit)
        return {entry.path: self.file(entry.mode, entry.oid) for entry in entries if entry.mode != SUBMODULE_MODE}

    @cached_property
    def tagged_commits(self) -> set[str]:
        """Return the hashes that tags point at, directly or through an annotated tag."""
        return set(self.run("for-each-ref", "--format=%(objectname) %(*objectname)", "refs/tags").split())

    def depth(self, commit: str) -> int:
        """Count `commit` and all its ancestors."""
        return int(self.run("rev-list", "--count", commit, "--"))

    def last_tag(self, commit: str) -> str | None:
        """Return the nearest version tag in a commit's history, or None if there is none.

        Any tag with a digit in its name counts as a version tag, and it may be on the commit itself.
        """
        return self.run("describe", "--tags", "--abbrev=0", "--match", "*[0-9]*", commit, check=False).strip() or None

    def _find_past_files(self, patterns: tuple[str, ...]) -> list[tuple[str, File]]:
        """Return the past and present versions of the files whose names match the glob `patterns`, as (path, file).

        The versions come from the latest 1,000 commits that changed such a file, in any folder.
        """
        pathspecs = [f":(glob)**/{pattern}" for pattern in patterns]
        options = ("--format=", "--raw", "--root", "-z", "--no-abbrev", "--no-renames", "-n1000")
        fields = self.stream("log", *options, "HEAD", "--", *pathspecs)
        # The fields alternate between `:MODE MODE OLD NEW STATUS` and a path. NEW is all zeros for a deletion.
        versions = {(path, facts.split()[3]) for facts, path in zip(fields, fields, strict=False)}
        return [(path, self.file(PLAIN, oid)) for path, oid in sorted(versions) if oid.strip("0")]

    def _read_blob(self, oid: str) -> bytes:
        try:
            return bytes(self.repo.git.get_object_data(oid)[3])
        except ValueError:
            raise MachineryError(f"{self.path} lacks the object {oid}; mine a full clone.") from None

    def _execute(self, arguments: tuple[str, ...], **options: Any) -> Any:
        # Without GIT_FLUSH=0, git writes to a pipe one commit at a time, which slows a long scan.
        return self.repo.git.execute(["git", *_FIXED_SETTINGS, *arguments], env={"GIT_FLUSH": "0"}, **options)

    def _explain(self, error: Any) -> MachineryError:
        """Convert GitPython's error for a failed git command into a MachineryError that suggests a likely remedy."""
        if "dubious ownership" in str(error.stderr):
            cure = f"run `git config --global --add safe.directory {self.path}`"
        elif "diff-merges" in str(error.stderr):
            cure = "install git 2.31 or later"
        else:
            cure = "check it with `git fsck`, or mine a full clone"
        return MachineryError(f"git cannot read {self.path} ({git_error_message(error)}); {cure}.")


def _name_from(location: str) -> str:
    """Return a repository's name from its path or URL, so that `git@host:team/orders.git` gives `orders`."""
    last_part = re.split(r"[/:]", location.rstrip("/").removesuffix("/.git"))[-1].removesuffix(".git")
    return re.sub(r"[^A-Za-z0-9._-]+", "-", last_part).strip("-._")[:80] or "repository"
