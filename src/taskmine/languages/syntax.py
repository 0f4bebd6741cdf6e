"""What reading any tree-sitter tree takes."""

from collections.abc import Iterable

from tree_sitter import Node

from taskmine.core.tree import File
from taskmine.languages.parsed import Definition, bare


def text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def field(node: Node, name: str) -> str:
    return text(node.child_by_field_name(name))


def definition(
    source: bytes, node: Node, body: Node, excused: bool, is_test: bool = True, names: str | None = None
) -> Definition:
    start = source.rfind(b"\n", 0, node.start_byte) + 1
    end = source.find(b"\n", node.end_byte - 1) + 1 or len(source)
    return Definition(start, end, bare(source[start:end]), bare(source[body.start_byte : end]), excused, is_test, names)


def lines_outside(source: bytes, spans: Iterable[tuple[int, int]]) -> list[str]:
    code = bytearray(source)
    for start, end in spans:
        code[start:end] = b" " * (end - start)
    return [line.strip() for line in code.decode(errors="replace").splitlines() if line.strip()]


def cut(file: File, spans: Iterable[tuple[int, int]]) -> File:
    source = file.read()
    for start, end in sorted(spans, reverse=True):
        source = source[:start] + source[end:].lstrip(b"\r\n")
    return File.of(source, file.mode)


def comment_above(node: Node) -> str:
    """The comments that end on the lines just before a node, without their marks."""
    lines: list[str] = []
    while (before := node.prev_sibling) and before.type == "comment":
        if before.end_point.row < node.start_point.row - 1:
            break
        lines[:0] = (line.strip().removesuffix("*/").lstrip("/*").strip() for line in text(before).splitlines())
        node = before
    return "\n".join(lines).strip()
