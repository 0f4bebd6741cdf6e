"""Parsing JavaScript and TypeScript, with tree-sitter."""

import re
from functools import cache, lru_cache

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Query, QueryCursor, Tree

from taskmine.core.tree import File
from taskmine.languages.parsed import PLACEHOLDER
from taskmine.languages.syntax import text

STRINGS = ("string", "template_string")
FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
TEST_CALL = re.compile(r"[xf]?(describe|suite|context|it|test|specify)\b(?=\s*($|[.(`]))")


@cache
def _grammars() -> tuple[Language, Language]:
    return Language(tree_sitter_typescript.language_typescript()), Language(tree_sitter_typescript.language_tsx())


@lru_cache(maxsize=16)
def _parsed(file: File) -> Tree:
    """`<T>x` is a cast to one grammar and markup to the other."""
    plain, markup = _grammars()
    tree = Parser(plain).parse(file.read())
    return Parser(markup).parse(file.read()) if tree.root_node.has_error else tree


def parse(file: File) -> Node:
    return _parsed(file).root_node


@cache
def _query(language: Language, patterns: str) -> Query:
    return Query(language, patterns)


def captures(file: File, patterns: str) -> dict[str, list[Node]]:
    return QueryCursor(_query(_parsed(file).language, patterns)).captures(parse(file))


def value(node: Node, as_written: bool = False) -> str:
    """A string's text, with each substitution as the placeholder or as it is written."""
    parts = (
        PLACEHOLDER if p.type == "template_substitution" and not as_written else text(p) for p in node.named_children
    )
    return re.sub(r"""\\(["'`\\])""", r"\1", "".join(parts))
