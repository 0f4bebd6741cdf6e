"""Edits as models write them. Unlike a patch that is graded, these are placed by their text, not by line numbers."""

import re
from collections.abc import Callable, Iterator

from taskmine.agents.agent_sandbox import ToolError

_FILE = re.compile(r"(?m)^--- (?:a/)?([^\t\n]+?)(?:\t.*)?\r?\n\+\+\+ (?:b/)?([^\t\n]+?)(?:\t.*)?\r?\n")
_HUNK = re.compile(r"(?m)^@@(?: -(\d+))?.*\n((?:(?:[ +\-\\].*)?(?:\n|\Z))+)")
_NOTHING = "/dev/null"


def _in_style_of(text: str, snippet: str) -> str:
    return re.sub(r"\r?\n", "\r\n", snippet) if "\r\n" in text else snippet


def replace_once(text: str, old: str, new: str) -> str:
    old, new = _in_style_of(text, old), _in_style_of(text, new)
    if (found := text.count(old) if old else 0) != 1:
        raise ToolError(f"The text to replace occurs {found} times; give exactly one place, with more lines around it.")
    return text.replace(old, new)


def _hunks(section: str) -> Iterator[tuple[int | None, list[tuple[str, str]]]]:
    for hunk in _HUNK.finditer(section):
        lines = [line.removesuffix("\r") or " " for line in hunk[2].rstrip("\n").split("\n")]
        yield int(hunk[1]) if hunk[1] else None, [(line[0], line[1:]) for line in lines if line[0] != "\\"]


def _patched(path: str, text: str, section: str) -> str:
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    for number, (near, hunk) in enumerate(_hunks(section), 1):
        bare, old = [line.rstrip() for line in lines], [line.rstrip() for mark, line in hunk if mark != "+"]
        places = [at for at in range(len(lines) - len(old) + 1) if bare[at : at + len(old)] == old]
        if not places or (len(places) > 1 and near is None):
            raise ToolError(f"Hunk {number} matches {len(places)} places in {path}; copy its lines exactly.")
        at = min(places, key=lambda place: abs(place + bool(old) - (near or 0)))
        kept, new = iter(lines[at : at + len(old)]), []
        for mark, line in hunk:
            written = _in_style_of(text, f"{line}\n") if mark == "+" else next(kept)
            new += [] if mark == "-" else [written]
        lines[at : at + len(old)] = new
    return "".join(line if line.endswith("\n") else f"{line}\n" for line in lines[:-1]) + "".join(lines[-1:])


def apply_diff(diff: str, read: Callable[[str], str]) -> dict[str, str | None]:
    """The new text of each file in a unified diff; None for one that it removes. All its hunks apply, or none."""
    parts = _FILE.split(diff)
    if len(parts) == 1:
        raise ToolError("That is not a unified diff; start each file with `--- a/PATH` and `+++ b/PATH`.")
    files: dict[str, str | None] = {}
    for old, new, section in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if not _HUNK.search(section) and old == new:
            raise ToolError(f"The diff of {new} has no hunk; start each with `@@`.")
        text = "" if old == _NOTHING else files.get(old) or read(old)
        if old not in (_NOTHING, new):
            files[old] = None
        if new != _NOTHING:
            files[new] = _patched(new, text, section)
    return files
