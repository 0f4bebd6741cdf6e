"""Helper functions for tree-sitter syntax trees, shared by the code readers of all languages."""

import re
from collections.abc import Iterable

from tree_sitter import Node

from taskmine.core.tree import File
from taskmine.languages.parsed import Definition

Captures = dict[str, list[Node]]  # The nodes that a query found, by the name of the capture.


def text(node: Node | None) -> str:
    """Return the source text of a node, or an empty string for None."""
    return node.text.decode(errors="replace") if node and node.text else ""


def field(node: Node, name: str) -> str:
    """Return the source text of a node's field, such as a function's `parameters`, or "" if the field is missing."""
    return text(node.child_by_field_name(name))


def children_of(node: Node, name: str) -> list[Node]:
    """Return the items in a list-like field of `node`, such as each parameter in a function's `parameters`.

    Comments between the items are included. The result is empty if `node` has no field called `name`.
    """
    part = node.child_by_field_name(name)
    return part.named_children if part else []


def one_spaced(code: str) -> str:
    """Return code on one line, with single spaces between its words."""
    return " ".join(code.split())


def body_start(node: Node) -> int:
    """Return the byte offset of the body of a function or class. If `node` has no body, return the offset of `node`."""
    return (node.child_by_field_name("body") or node).start_byte


def _without_layout(code: bytes) -> bytes:
    """Normalise code so that a test which was only reformatted does not look like a new test.

    Whitespace is removed, and single quotes become double quotes. A comma or semicolon before a closing bracket is
    removed too.
    """
    return re.sub(rb"[,;](?=[)\]}])", b"", b"".join(code.split()).replace(b"'", b'"'))


def definition(
    source: bytes, node: Node, body: Node, *, excused: bool, is_test: bool = True, names: str | None = None
) -> Definition:
    """Return a `Definition` for the function at `node`. The definition spans whole lines of the file `source`.

    `excused` means that the function is marked as skipped or as expected to fail. If the function generates tests at
    run time, `names` is a regular expression that matches their names.
    """
    start = source.rfind(b"\n", 0, node.start_byte) + 1
    end = source.find(b"\n", node.end_byte - 1) + 1 or len(source)
    whole = _without_layout(source[start:end])
    return Definition(start, end, whole, _without_layout(source[body.start_byte : end]), excused, is_test, names)


def lines_outside(source: bytes, spans: Iterable[tuple[int, int]]) -> list[str]:
    """Return the non-empty lines of `source` that remain after the byte ranges in `spans` are blanked out.

    Each line is stripped of leading and trailing whitespace.
    """
    code = bytearray(source)
    for start, end in spans:
        code[start:end] = b" " * (end - start)
    return [line.strip() for line in code.decode(errors="replace").splitlines() if line.strip()]


def cut(file: File, spans: Iterable[tuple[int, int]]) -> File:
    """Return a copy of `file` with the byte ranges in `spans` removed, along with the empty lines after each range."""
    source = file.read()
    for start, end in sorted(spans, reverse=True):
        source = source[:start] + source[end:].lstrip(b"\r\n")
    return File.of(source, file.mode)


def comment_above(node: Node) -> str:
    """Return the text of the comments that stand directly above a node, without their `//` and `/* */` marks."""
    lines: list[str] = []
    before = node.prev_sibling
    while before and before.type == "comment" and before.end_point.row >= node.start_point.row - 1:
        unmarked = [line.strip().removesuffix("*/").lstrip("/*").strip() for line in text(before).splitlines()]
        lines = unmarked + lines
        node = before
        before = node.prev_sibling
    return "\n".join(lines).strip()
