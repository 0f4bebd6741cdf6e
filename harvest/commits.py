"""Reading commits from `git log`: their parents, their messages, and the lines that they change."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import NamedTuple

from taskmine.core.errors import MachineryError
from taskmine.mining.git_commands import PLAIN_DIFF
from taskmine.mining.repository import Repository

# These are the two levels of detail in which `read_commits` can read what a commit changes.
LINE_COUNTS = ("--numstat", "-M", "--diff-merges=first-parent", *PLAIN_DIFF)
PATHS_ONLY = ("--name-only", "--no-renames", "--diff-merges=first-parent", *PLAIN_DIFF)

# A commit starts with the byte 1 and has three fields: its hash, time and parents; its subject; and its body.
_FORMAT = "--format=%x01%H %ct %P%x00%s%x00%b"
# This captures the name in a trailer such as `Co-authored-by: Ada Byron <ada@example.com>`.
_TRAILER_NAME = re.compile(r"(?im)^[\w-]+-by: *([^<\n]*[^<\s])")
_MAX_UNREADABLE_COMMITS = 50


@dataclass(slots=True)
class Commit:
    """One git commit, and the files in which the commit differs from its first parent."""

    sha: str
    parents: tuple[str, ...]
    time: int
    subject: str
    title: str  # The pull request's title if this is a merge whose message gives one, and otherwise the subject.
    lines: dict[str, int] = field(default_factory=dict)  # This counts the lines added and deleted, by path.
    readable: bool = True  # This is false, and `lines` is empty, if the clone lacks a file that the commit changes.

    @property
    def committed_at(self) -> datetime:
        """Return the time at which the commit was committed, in UTC."""
        return datetime.fromtimestamp(self.time, timezone.utc)


class CommitMessages(NamedTuple):
    """The messages that describe a change, and the names of the people who wrote them or are credited in them."""

    texts: list[str]
    people: list[str]


def read_commits(
    repository: Repository, revisions: Sequence[str], detail: Sequence[str] = LINE_COUNTS
) -> dict[str, Commit]:
    """Run `git log` on `revisions`, and return a dict that maps each commit's hash to the commit.

    `detail` has options for `git log`. The default counts the changed lines of each file, and `PATHS_ONLY` skips the
    counting. If the clone lacks a file that a commit changes, git fails and that commit gets `readable=False`. Raises
    MachineryError after 50 such failures.
    """
    commits: dict[str, Commit] = {}
    for _ in range(_MAX_UNREADABLE_COMMITS):
        try:
            for commit in _log(repository, *detail, f"--skip={len(commits)}", *revisions):
                commits[commit.sha] = commit
            return commits
        except MachineryError as error:
            failure = error
        # The next commit is either the one that git stopped at, or a whole one whose output was cut off with it.
        only_next = ("-n1", f"--skip={len(commits)}", *revisions)
        try:
            [commit] = _log(repository, *detail, *only_next)
        except MachineryError:
            [commit] = _log(repository, *only_next)
            commit.readable = False
        commits[commit.sha] = commit
    raise failure


def read_messages(repository: Repository, commit: Commit) -> CommitMessages:
    """Return a commit's messages, and the names of their authors and of the people they credit.

    The commit's own message comes first. A merge adds up to 50 messages from the merged branch, oldest first.
    """
    log = ("log", "-z", "--format=%an%n%B", "--encoding=UTF-8")
    entries = list(repository.stream(*log, "-n1", commit.sha, "--"))
    if len(commit.parents) > 1:
        branch = f"{commit.parents[0]}..{commit.sha}"
        entries += repository.stream(*log, "--no-merges", "--reverse", "-n50", branch, "--")
    texts = []
    people = set()
    for entry in entries:
        author, _, text = _replace_invalid_bytes(entry).partition("\n")
        texts.append(text)
        people.add(author)
        people.update(_TRAILER_NAME.findall(text))
    return CommitMessages(texts, sorted(people))


def _log(repository: Repository, *arguments: str) -> Iterator[Commit]:
    """Run `git log` with `arguments`, and yield each commit. A commit is yielded only when completely read."""
    fields = repository.stream("log", _FORMAT, "-z", "--encoding=UTF-8", "--no-notes", *arguments, "--")
    has_line_counts = "--numstat" in arguments
    commit = None
    for text in fields:
        if text.startswith("\x01"):
            if commit:
                yield commit
            sha, seconds, *parents = text[1:].split()
            subject = _replace_invalid_bytes(next(fields))
            body = _replace_invalid_bytes(next(fields))
            commit = Commit(sha, tuple(parents), int(seconds), subject, _title(subject, body))
        elif commit and text.strip():
            path = text.lstrip("\n")
            lines = 0
            if has_line_counts:
                added, deleted, path = path.split("\t", 2)
                # A binary file has dashes for counts.
                if added != "-":
                    lines = int(added) + int(deleted)
            if not path:
                # A renamed file has its old and its new path in the next two fields.
                commit.lines[next(fields)] = 0
                path = next(fields)
            # The same paths come up in thousands of commits, so interning them saves much memory.
            commit.lines[sys.intern(path)] = lines
    if commit:
        yield commit


def _title(subject: str, body: str) -> str:
    """Return a commit's title, which is normally `subject`.

    A merge's title is the first line of `body`, where a pull request's title goes, unless that line is a note from git.
    Task ids are made from titles, so a change to this function would change the ids. Do not change it.
    """
    first_line = body.strip().partition("\n")[0]
    if subject.startswith("Merge ") and first_line and not first_line.startswith(("#", "Conflicts")):
        return first_line
    return subject


def _replace_invalid_bytes(text: str) -> str:
    """Return a commit message with each byte that could not be decoded replaced by the character U+FFFD."""
    if text.isascii():
        return text
    return text.encode(errors="surrogateescape").decode(errors="replace")
