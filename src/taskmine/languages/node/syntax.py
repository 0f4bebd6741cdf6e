"""Parsing JavaScript and TypeScript, with tree-sitter."""

import re
from functools import cache, lru_cache

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Query, QueryCursor, Tree

from taskmine.core.tree import File
from taskmine.languages.parsed import PLACEHOLDER
from taskmine.languages.syntax import Captures, text

STRINGS = ("string", "template_string")
FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
# Matches the function in a call that declares a test or a group, such as `it`, `xdescribe` or `test.each`.
TEST_CALL = re.compile(r"[xf]?(describe|suite|context|it|test|specify)\b(?=\s*($|[.(`]))")


@cache
def _grammars() -> tuple[Language, Language]:
    return Language(tree_sitter_typescript.language_typescript()), Language(tree_sitter_typescript.language_tsx())


@lru_cache(maxsize=16)
def _syntax_tree(file: File) -> Tree:
    """Parse a file as TypeScript, and parse it again as TSX if that gives syntax errors.

    No one grammar fits all files, because `<T>x` is a cast in TypeScript but markup in TSX.
    """
    typescript, tsx = _grammars()
    tree = Parser(typescript).parse(file.read())
    return Parser(tsx).parse(file.read()) if tree.root_node.has_error else tree


def parse(file: File) -> Node:
    """Return the root of the syntax tree of a JavaScript or TypeScript file."""
    return _syntax_tree(file).root_node


@cache
def _query(grammar: Language, patterns: str) -> Query:
    return Query(grammar, patterns)


def captures(file: File, patterns: str) -> Captures:
    """Run the tree-sitter query `patterns` on a file, and return a dict that maps each capture's name to its nodes."""
    return QueryCursor(_query(_syntax_tree(file).language, patterns)).captures(parse(file))


def string_value(node: Node, as_written: bool = False) -> str:
    """Return a string literal's text without its quotes. Each `${...}` becomes `{}`, unless `as_written` is true."""
    value = ""
    for part in node.named_children:
        value += PLACEHOLDER if part.type == "template_substitution" and not as_written else text(part)
    return re.sub(r"""\\(["'`\\])""", r"\1", value)
