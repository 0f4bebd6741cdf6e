"""Walks a Python file's syntax tree to build its outline: the names that the file defines and uses."""

from collections.abc import Callable
from functools import lru_cache

from tree_sitter import Node

from taskmine.core.tree import File
from taskmine.languages.python.syntax import parse
from taskmine.perturb.outline import definitions, expressions, statements, texts
from taskmine.perturb.outline.builder import OutlineBuilder
from taskmine.perturb.outline.records import FileOutline
from taskmine.perturb.outline.scopes import LexicalScope


def _read_module(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    texts.read_docstring(builder, node)
    builder.visit(node.named_children, scope)


def _skip(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    """Do nothing, so that a syntax node and its children are ignored when a file's names are collected."""


# The function that reads each type of tree-sitter node. A node of any other type only has its children visited.
_HANDLERS: dict[str, Callable[[OutlineBuilder, Node, LexicalScope], None]] = {
    "module": _read_module,
    "class_definition": definitions.read_definition,
    "decorated_definition": definitions.read_definition,
    "function_definition": definitions.read_definition,
    "lambda": definitions.read_definition,
    "attribute": expressions.read_name,
    "identifier": expressions.read_name,
    "call": expressions.read_call,
    "dictionary_comprehension": expressions.read_comprehension,
    "generator_expression": expressions.read_comprehension,
    "list_comprehension": expressions.read_comprehension,
    "set_comprehension": expressions.read_comprehension,
    "assignment": statements.read_assignment,
    "augmented_assignment": statements.read_assignment,
    "for_in_clause": statements.read_assignment,
    "for_statement": statements.read_assignment,
    "named_expression": statements.read_assignment,
    "as_pattern_target": statements.read_target,
    "splat_pattern": statements.read_target,
    "global_statement": statements.read_declaration,
    "nonlocal_statement": statements.read_declaration,
    "import_from_statement": statements.read_import,
    "import_statement": statements.read_import,
    "future_import_statement": _skip,
    "case_pattern": statements.read_case_pattern,
    "class_pattern": statements.read_case_pattern,
    "dict_pattern": statements.read_case_pattern,
    "keyword_pattern": statements.read_case_pattern,
    "union_pattern": statements.read_case_pattern,
    "comment": texts.read_comment,
    "string": texts.read_string,
}


@lru_cache(maxsize=2048)
def read_outline(file: File, is_test: bool) -> FileOutline:
    """Return the names that a Python file defines and uses. The result is cached, so callers must not change it."""
    source = file.read()
    builder = OutlineBuilder(source, is_test)
    module = LexicalScope("module")
    builder.visit([parse(source)], module)
    # A stack takes the place of recursion, because a long expression can be deeper than Python's recursion limit.
    while builder.unvisited:
        node, scope = builder.unvisited.pop()
        handler = _HANDLERS.get(node.type)
        if handler:
            handler(builder, node, scope)
        else:
            builder.visit(node.named_children, scope)
    return builder.finish(module)
