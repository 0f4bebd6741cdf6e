"""Reads dotted names such as `a.b.c` from a syntax tree, as lists of identifiers with their positions."""

from dataclasses import dataclass

from tree_sitter import Node


@dataclass(slots=True)
class Identifier:
    """One name in a Python file, and the byte offset at which it starts."""

    start: int
    name: str


DottedName = list[Identifier]

# Starts a dotted name whose object is not a name, such as the `f()` of `f().size`.
OTHER_EXPRESSION = Identifier(0, "")


def read_identifier(node: Node, source: bytes) -> Identifier:
    """Return the text and position of a node that was parsed from `source`."""
    start = node.start_byte
    return Identifier(start, source[start : node.end_byte].decode(errors="replace"))


def read_dotted_name(node: Node, source: bytes) -> tuple[DottedName, Node | None]:
    """Return the identifiers of an expression such as `a.b.c`, and its leftmost node if that node is not a name.

    `a.b.c` gives `[a, b, c]` and None. `f().b.c` gives `[OTHER_EXPRESSION, b, c]` and the node of `f()`.
    OTHER_EXPRESSION is a placeholder with an empty name.
    """
    attributes = []
    while node.type == "attribute" and node.named_child_count > 1:
        children = node.named_children
        attributes.append(read_identifier(children[-1], source))
        node = children[0]
    if node.type == "identifier":
        return [read_identifier(node, source), *reversed(attributes)], None
    return [OTHER_EXPRESSION, *reversed(attributes)], node
