"""Parsing Python of any version, with tree-sitter."""

from collections.abc import Iterator
from functools import cache

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from taskmine.languages.syntax import field, text

__all__ = ["field", "language", "members", "parse", "text"]


@cache
def language() -> Language:
    return Language(tree_sitter_python.language())


def parse(source: bytes) -> Node:
    return Parser(language()).parse(source).root_node


def members(scope: Node, owner: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Node, Node]]:
    """Each statement outside functions: the classes that it is in, its node with decorators, and without."""
    for outer in scope.named_children:
        node = outer.child_by_field_name("definition") or outer
        if node.type in ("if_statement", "try_statement", "with_statement", "block") or node.type.endswith("_clause"):
            yield from members(node, owner)
            continue
        yield owner, outer, node
        if node.type == "class_definition" and (body := node.child_by_field_name("body")):
            yield from members(body, (*owner, field(node, "name")))
