"""Applying edits as models write them: a search and replace, or a unified diff.

Models miscount lines. So, unlike a patch that is graded, these edits are placed by their text, not by line numbers.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from taskmine.agents.agent_sandbox import ToolError

# This captures both paths from "--- a/old.py" and "+++ b/new.py", without the prefixes or a date after a tab.
_FILE_HEADER = re.compile(r"(?m)^--- (?:a/)?([^\t\n]+?)(?:\t.*)?\r?\n\+\+\+ (?:b/)?([^\t\n]+?)(?:\t.*)?\r?\n")
# This captures 12 from "@@ -12,3 +12,4 @@" (a bare "@@" will do), and then the lines that are empty or start with
# a space, "+", "-" or "\".
_HUNK = re.compile(r"(?m)^@@(?: -(\d+))?.*\n((?:(?:[ +\-\\].*)?(?:\n|\Z))+)")
# This finds each line with its "\n". `str.splitlines` would also split at form feeds and the like.
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_NO_FILE = "/dev/null"


@dataclass(frozen=True)
class _ModelHunk:
    """One hunk of a diff that a model wrote."""

    line_number: int | None  # Where the header says that the hunk starts, if it says so.
    lines: list[str]  # Each starts with a space, "+" or "-", and has no line ending.

    @property
    def old_lines(self) -> list[str]:
        """Return the lines that the hunk expects to find in the file.

        Each line loses its first character (" " or "-") and any trailing white space.
        """
        return [line[1:].rstrip() for line in self.lines if not line.startswith("+")]


def replace_once(text: str, old: str, new: str) -> str:
    """Return the text with `old` replaced by `new`. Raise ToolError unless `old` occurs exactly once.

    If `text` has CRLF line endings, `old` and `new` are converted to CRLF first.
    """
    old = _with_line_endings_of(text, old)
    new = _with_line_endings_of(text, new)
    count = text.count(old) if old else 0
    if count != 1:
        raise ToolError(f"The text to replace occurs {count} times; give exactly one place, with more lines around it.")
    return text.replace(old, new)


def apply_diff(diff: str, read: Callable[[str], str]) -> dict[str, str | None]:
    """Apply a unified diff in memory, and return a dict that maps each changed path to its new text.

    A file that the diff deletes maps to None. `read` returns the current text of a path. Nothing is written to disk.
    Raise ToolError if the diff is malformed or a hunk cannot be placed.
    """
    parts = _FILE_HEADER.split(diff)
    if len(parts) == 1:
        raise ToolError("That is not a unified diff; start each file with `--- a/PATH` and `+++ b/PATH`.")
    texts: dict[str, str | None] = {}
    for old_path, new_path, section in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        hunks = _parse_hunks(section)
        if not hunks and old_path == new_path:
            raise ToolError(f"The diff of {new_path} has no hunk; start each with `@@`.")
        text = ""
        if old_path != _NO_FILE:
            text = texts.get(old_path) or read(old_path)  # A diff may name one file twice.
            if old_path != new_path:
                texts[old_path] = None
        if new_path != _NO_FILE:
            texts[new_path] = _apply_hunks(new_path, text, hunks)
    return texts


def _with_line_endings_of(text: str, snippet: str) -> str:
    """Return `snippet` with CRLF line endings if `text` contains any, and otherwise return `snippet` unchanged."""
    if "\r\n" in text:
        return re.sub(r"\r?\n", "\r\n", snippet)
    return snippet


def _parse_hunks(section: str) -> list[_ModelHunk]:
    hunks = []
    for line_number, body in _HUNK.findall(section):
        # An empty line is a line of context whose leading space was dropped.
        lines = [line.removesuffix("\r") or " " for line in body.rstrip("\n").split("\n")]
        lines = [line for line in lines if not line.startswith("\\")]  # Such as "\ No newline at end of file".
        hunks.append(_ModelHunk(int(line_number) if line_number else None, lines))
    return hunks


def _apply_hunks(path: str, text: str, hunks: list[_ModelHunk]) -> str:
    """Return `text` with the hunks of a diff applied. `path` is only for error messages.

    Each hunk is placed by matching its lines against the text. If it matches in several places, the one nearest to its
    line number wins. Raise ToolError if a hunk matches nowhere, or matches several places and has no line number.
    """
    lines = _LINE.findall(text)
    for number, hunk in enumerate(hunks, 1):
        positions = _matching_positions(hunk, lines)
        if not positions or (len(positions) > 1 and hunk.line_number is None):
            raise ToolError(f"Hunk {number} matches {len(positions)} places in {path}; copy its lines exactly.")
        start = _nearest_position(hunk, positions)
        end = start + len(hunk.old_lines)
        lines[start:end] = _new_lines(hunk, lines[start:end], text)
    # A last line that had no line ending needs one if lines were added after it.
    for index, line in enumerate(lines[:-1]):
        if not line.endswith("\n"):
            lines[index] += "\n"
    return "".join(lines)


def _matching_positions(hunk: _ModelHunk, lines: list[str]) -> list[int]:
    """Return each index in `lines` where a copy of `hunk.old_lines` starts. Trailing white space is ignored."""
    wanted = hunk.old_lines
    stripped = [line.rstrip() for line in lines]
    return [start for start in range(len(lines) - len(wanted) + 1) if stripped[start : start + len(wanted)] == wanted]


def _nearest_position(hunk: _ModelHunk, positions: list[int]) -> int:
    """Return the line index in `positions` that is closest to the line number in the hunk's `@@` header."""
    expected = hunk.line_number or 0
    if hunk.old_lines:
        expected -= 1  # Lines count from 1. But a hunk that only adds lines names the line before them.
    return min(positions, key=lambda position: abs(position - expected))


def _new_lines(hunk: _ModelHunk, matched_lines: list[str], text: str) -> list[str]:
    """Apply `hunk` to `matched_lines`, the part of the file that it matched, and return the resulting lines.

    Context lines stay exactly as the file has them. Added lines get the line endings of `text`, the whole file.
    """
    remaining = iter(matched_lines)
    new_lines = []
    for line in hunk.lines:
        if line.startswith("+"):
            new_lines.append(_with_line_endings_of(text, f"{line[1:]}\n"))
        elif line.startswith("-"):
            next(remaining)
        else:
            new_lines.append(next(remaining))
    return new_lines
