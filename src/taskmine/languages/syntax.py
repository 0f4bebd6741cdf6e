"""Functions on tree-sitter's syntax trees that every language's reader needs."""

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
    """Return the source text of one named part of a node, or an empty string if it has no such part."""
    return text(node.child_by_field_name(name))


def children_of(node: Node, name: str) -> list[Node]:
    """Return the items of a part of a node that is a list, such as its `parameters`. Comments are included."""
    part = node.child_by_field_name(name)
    return part.named_children if part else []


def one_spaced(code: str) -> str:
    """Return code on one line, with single spaces between its words."""
    return " ".join(code.split())


def body_start(node: Node) -> int:
    """Return the byte offset at which the body of a function or class starts, or its own start if it has no body."""
    return (node.child_by_field_name("body") or node).start_byte


def _without_layout(code: bytes) -> bytes:
    """Drop spaces, the choice of quotes and trailing commas, so that a formatter's run does not make a test new."""
    return re.sub(rb"[,;](?=[)\]}])", b"", b"".join(code.split()).replace(b"'", b'"'))


def definition(
    source: bytes, node: Node, body: Node, *, excused: bool, is_test: bool = True, names: str | None = None
) -> Definition:
    """Return the record of the function at `node`, widened to whole lines."""
    start = source.rfind(b"\n", 0, node.start_byte) + 1
    end = source.find(b"\n", node.end_byte - 1) + 1 or len(source)
    whole = _without_layout(source[start:end])
    return Definition(start, end, whole, _without_layout(source[body.start_byte : end]), excused, is_test, names)


def lines_outside(source: bytes, spans: Iterable[tuple[int, int]]) -> list[str]:
    """Return the lines that still hold code once some byte ranges are blanked out, stripped of their indentation."""
    code = bytearray(source)
    for start, end in spans:
        code[start:end] = b" " * (end - start)
    return [line.strip() for line in code.decode(errors="replace").splitlines() if line.strip()]


def cut(file: File, spans: Iterable[tuple[int, int]]) -> File:
    """Return a file without some byte ranges, and without the empty lines that follow each."""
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
