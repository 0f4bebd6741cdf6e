"""One streamed scan of a range of history."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timezone
from functools import partial

from taskmine.core.errors import InputError, MachineryError
from taskmine.mining.repository import PLAIN_DIFF, Repository, side_by_side
from taskmine.prompts.wording import title_of

DEFAULT_LAST = 200
_FORMAT = "--format=%x01%H %ct %P%x00%s%x00%b"
_LINE_COUNTS = ("--numstat", "-M", "--diff-merges=first-parent", *PLAIN_DIFF)
_PATHS_ONLY = ("--name-only", "--no-renames", "--diff-merges=first-parent", *PLAIN_DIFF)
_MAX_UNREADABLE, _BATCH = 50, 1000


@dataclass(slots=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    time: int
    subject: str
    title: str  # for a merge, the pull request's title where the message has it
    lines: dict[str, int] = field(default_factory=dict)  # added and deleted, by path, against the first parent
    readable: bool = True

    @property
    def moment(self) -> datetime:
        return datetime.fromtimestamp(self.time, timezone.utc)


@dataclass(frozen=True)
class History:
    mainline: list[str]  # the chosen range, oldest first
    commits: dict[str, Commit]  # those, and all that their merges bring in
    whole_mainline: frozenset[str] = frozenset()


def _read(repository: Repository, revisions: Sequence[str], detail: Sequence[str] = _LINE_COUNTS) -> dict[str, Commit]:
    """git stops at a commit whose content the clone lacks. That one is marked, and the scan goes on behind it."""
    commits: dict[str, Commit] = {}
    for _ in range(_MAX_UNREADABLE):
        try:
            for commit in _log(repository, *detail, f"--skip={len(commits)}", *revisions):
                commits[commit.sha] = commit
            return commits
        except MachineryError as error:
            failure, one = error, ("-n1", f"--skip={len(commits)}", *revisions)
        try:
            [commit] = _log(repository, *detail, *one)
        except MachineryError:
            [commit] = _log(repository, *one)
            commit.readable = False
        commits[commit.sha] = commit
    raise failure


def _log(repository: Repository, *arguments: str) -> Iterator[Commit]:
    fields = repository.stream("log", _FORMAT, "-z", "--encoding=UTF-8", "--no-notes", *arguments, "--")
    commit, counted = None, "--numstat" in arguments
    for text in fields:
        if text.startswith("\x01"):
            if commit:
                yield commit
            sha, seconds, *parents = text[1:].split()
            subject, body = readable(next(fields)), readable(next(fields))
            commit = Commit(sha, tuple(parents), int(seconds), subject, title_of(subject, body))
        elif commit and text.strip():
            added, deleted, path = text.lstrip("\n").split("\t", 2) if counted else ("-", "-", text.lstrip("\n"))
            if not path:  # a rename
                commit.lines[next(fields)] = 0
                path = next(fields)
            commit.lines[sys.intern(path)] = 0 if added == "-" else int(added) + int(deleted)
    if commit:
        yield commit


def readable(text: str) -> str:
    """A message whose bytes are not in the encoding that it declares."""
    return text if text.isascii() else text.encode(errors="surrogateescape").decode(errors="replace")


def scan(repository: Repository, last: int | None, since: date | None) -> History:
    if not repository.resolve("HEAD"):
        raise InputError(f"{repository.name} has no commits on its current branch; check out the branch to mine.")
    listing = repository.run("rev-list", "--first-parent", "--timestamp", "HEAD", "--").split()
    times, shas = listing[::2], listing[1::2]
    count = last or (len(shas) if since else DEFAULT_LAST)
    if since:
        cutoff = datetime.combine(since, time(), timezone.utc).timestamp()
        count = min(count, max((at + 1 for at, seconds in enumerate(times) if int(seconds) >= cutoff), default=0))
    boundary = [f"^{sha}" for sha in shas[count : count + 1]]
    mainline = frozenset(shas)
    return History(shas[:count][::-1], _read_range(repository, [shas[0], *boundary], mainline), mainline)


def _read_range(repository: Repository, revisions: list[str], mainline: frozenset[str]) -> dict[str, Commit]:
    """A merge that only brings a branch up to date is never a task, and counting its lines can be most of a scan."""
    merges: dict[Sequence[str], list[str]] = {_LINE_COUNTS: [], _PATHS_ONLY: []}
    for line in repository.run("rev-list", "--merges", "--parents", *revisions, "--").splitlines():
        sha, _, *others = line.split()
        merges[_PATHS_ONLY if sha not in mainline and mainline.issuperset(others) else _LINE_COUNTS].append(sha)
    reads = [partial(_read, repository, ["--no-merges", *revisions])]
    for detail, shas in merges.items():
        batches = (["--no-walk", *shas[at : at + _BATCH]] for at in range(0, len(shas), _BATCH))
        reads += [partial(_read, repository, batch, detail) for batch in batches]
    return side_by_side(reads)


def pick(repository: Repository, names: Sequence[str]) -> History:
    shas = []
    for name in names:
        if not (sha := repository.resolve(name)):
            raise InputError(f"{repository.name} has no commit {name}; check the hash, or fetch it first.")
        shas.append(sha)
    commits = {sha: _read(repository, [f"{sha}^!"])[sha] for sha in shas}
    return History(sorted(commits, key=lambda sha: (commits[sha].time, sha)), commits)


def messages(repository: Repository, commit: Commit) -> tuple[list[str], list[str]]:
    """A change's own message and, for a merge, those of its branch, oldest first; and the people behind them."""

    def log(*revisions: str) -> list[str]:
        return list(
            map(readable, repository.stream("log", "-z", "--format=%an%n%B", "--encoding=UTF-8", *revisions, "--"))
        )

    entries = log("-n1", commit.sha)
    if len(commit.parents) > 1:
        entries += log("--no-merges", "--reverse", "-n50", f"{commit.parents[0]}..{commit.sha}")
    authors, _, texts = zip(*(entry.partition("\n") for entry in entries), strict=True)
    return list(texts), sorted({*authors, *re.findall(r"(?im)^[\w-]+-by: *([^<\n]*[^<\s])", "\n".join(texts))})
