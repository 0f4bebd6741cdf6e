"""Parsing Python of any version, with tree-sitter."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from taskmine.languages.syntax import field

_COMPOUND_STATEMENTS = ("if_statement", "try_statement", "with_statement", "block")


class ScopeMember(NamedTuple):
    """A statement at the top level of a module or in a class body, with the names of the classes that enclose it."""

    classes: tuple[str, ...]  # The names of the classes that it is in, outermost first.
    decorated: Node  # The statement with its decorators, if it has any.
    node: Node


@cache
def grammar() -> Language:
    """Return tree-sitter's grammar for Python."""
    return Language(tree_sitter_python.language())


def parse(source: bytes) -> Node:
    """Return the root of the syntax tree of some Python source. Code with syntax errors still gives a tree."""
    return Parser(grammar()).parse(source).root_node


def members(scope: Node, classes: tuple[str, ...] = ()) -> Iterator[ScopeMember]:
    """Yield the statements in the syntax node `scope`, including the statements in class bodies.

    An `if`, `try` or `with` statement is replaced by the statements inside. Functions and loops are not entered.
    `classes` names the classes that enclose `scope`, outermost first.
    """
    for decorated in scope.named_children:
        node = decorated.child_by_field_name("definition") or decorated
        if node.type in _COMPOUND_STATEMENTS or node.type.endswith("_clause"):
            yield from members(node, classes)
            continue
        yield ScopeMember(classes, decorated, node)
        body = node.child_by_field_name("body")
        if node.type == "class_definition" and body:
            yield from members(body, (*classes, field(node, "name")))
