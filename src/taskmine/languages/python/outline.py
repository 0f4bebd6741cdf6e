"""Listing what a Python file defines, and the names and strings that it uses."""

import inspect
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from taskmine.core.tree import File
from taskmine.languages.parsed import FORMATTED, PLACEHOLDER, ParsedCode, Symbol, Token
from taskmine.languages.python.syntax import grammar, members, parse
from taskmine.languages.syntax import Captures, body_start, children_of, field, lines_outside, one_spaced, text

_PATTERNS = """
[(string) (concatenated_string)] @string
(attribute) @attribute
(keyword_argument name: (identifier) @keyword)
(call) @call
[(import_statement) (import_from_statement)] @import
[(function_definition) (class_definition)] @definition
(class_definition body: (block (expression_statement (assignment left: (identifier) @defined))))
[(comment) (decorator)] @inert
"""
# Matches `self.name =` and `self.name: int =`, but not `self.name ==`.
_ASSIGNED_ATTRIBUTE = re.compile(r"\bself\.(\w+)(?:\s*:[^=\n]+)?\s*=(?!=)")
_PATCHING_FUNCTION = re.compile(r"((mock\w*|unittest\.mock)\.)?patch(\.object)?|monkeypatch\.setattr")


class _ImportedName(NamedTuple):
    """One name in an import statement.

    For `from a.b import c as d`, `bound_as` is `d`, `name` is `c` and `module` is `b`.
    """

    bound_as: str
    name: str
    module: str


@cache
def _query() -> Query:
    return Query(grammar(), _PATTERNS)


def _string_value(node: Node, as_written: bool = False) -> str:
    """Return the text of a string literal, without its quotes.

    Fields that are filled in at run time, such as `{name}` and `%s`, become `{}`. With `as_written`, they are kept as
    the source spells them.
    """
    if node.type == "concatenated_string":
        return "".join(_string_value(part, as_written) for part in node.named_children if part.type == "string")
    parts = node.named_children[1:-1]
    value = "".join(PLACEHOLDER if part.type == "interpolation" and not as_written else text(part) for part in parts)
    value = re.sub(r"""\\(["'])""", r"\1", value)
    return value if as_written else FORMATTED.sub(PLACEHOLDER, value)


def _docstring(node: Node) -> str:
    for first in children_of(node, "body")[:1]:
        if first.type == "expression_statement" and first.children[0].type == "string":
            return inspect.cleandoc("".join(map(text, first.children[0].named_children[1:-1])))
    return ""


def _imported_names(statement: Node) -> Iterator[_ImportedName]:
    for item in statement.children_by_field_name("name"):
        parts = [*field(statement, "module_name").split("."), *(field(item, "name") or text(item)).split(".")]
        bound_as = field(item, "alias") or text(item).partition(".")[0]
        yield _ImportedName(bound_as, name=parts[-1], module=parts[-2])


def _function_symbol(decorated: Node, node: Node) -> Symbol:
    """Return a `Symbol` with the signature and docstring of a function or method, leaving out `self` and `cls`.

    `node` is the function's definition, and `decorated` is the same definition with its decorators. A property is
    described as an attribute.
    """
    decorators = [text(child) for child in decorated.children if child.type == "decorator"]
    if any(decorator.endswith(("property", ".setter")) for decorator in decorators):
        return Symbol("attribute", doc=_docstring(node))
    parameters = [one_spaced(text(part)) for part in children_of(node, "parameters") if part.type != "comment"]
    parameters = [parameter for parameter in parameters if parameter not in ("self", "cls")]
    names = tuple(re.split(r"[:=]", parameter)[0].strip() for parameter in parameters)
    signature = f"({', '.join(parameters)})"
    returns = field(node, "return_type")
    if returns not in ("", "None"):
        signature += f" -> {one_spaced(returns)}"
    return Symbol("function", signature, names, _docstring(node))


def _symbols(root: Node) -> dict[str, Symbol]:
    """Return a dict that maps each name that a parsed module defines or imports to its `Symbol`.

    Class members have dotted names such as `Stack.push`. They include the attributes that methods assign on `self`.
    """
    symbols: dict[str, Symbol] = {}
    for classes, decorated, node in members(root):
        prefix = "".join(f"{name}." for name in classes)
        if node.type == "function_definition":
            symbols[prefix + field(node, "name")] = _function_symbol(decorated, node)
            if classes:
                for name in _ASSIGNED_ATTRIBUTE.findall(text(node)):
                    symbols.setdefault(prefix + name, Symbol("attribute"))
        elif node.type == "class_definition":
            bases = one_spaced(field(node, "superclasses"))
            symbols[prefix + field(node, "name")] = Symbol("class", bases, doc=_docstring(node))
        elif node.type in ("import_statement", "import_from_statement"):
            for imported in _imported_names(node):
                symbols[prefix + imported.bound_as] = Symbol("import")
        elif node.type == "expression_statement":
            name = field(node.children[0], "left")
            if name.isidentifier():
                symbols.setdefault(prefix + name, Symbol("attribute" if classes else "value"))
    return symbols


def _patched_tokens(call: Node) -> Iterator[Token]:
    """Yield a `Token` for each name that follows a dot in the target of a mocking call.

    `patch("a.b.c")` gives `b` as a member of `a`, and `c` as a member of `b`. Both `patch.object(b, "c")` and
    `monkeypatch.setattr(b, "c", ...)` count as the target `b.c`.
    """
    arguments = [
        _string_value(part) if part.type == "string" else text(part) for part in children_of(call, "arguments")
    ]
    takes_object = field(call, "function").endswith(("object", "setattr"))
    names_attribute = takes_object and len(arguments) > 1 and arguments[1].isidentifier()
    target = ".".join(arguments[:2] if names_attribute else arguments[:1])
    for owner, name in pairwise(target.split(".")):
        yield Token(call.start_point.row, "patched", name, owner)


def _import_tokens(statement: Node) -> Iterator[Token]:
    """Yield a `Token` for each name in an import statement: `from a import b` gives `b` and `a`.

    Each imported name is yielded once for every line of the statement. So a caller that looks only at changed lines
    still sees all of the statement's imported names.
    """
    first_row = statement.start_point.row
    for imported in _imported_names(statement):
        for row in range(first_row, statement.end_point.row + 1):
            yield Token(row, "member", imported.name, imported.module)
    package, _, module = field(statement, "module_name").rpartition(".")
    yield Token(first_row, "member", module, package.rpartition(".")[2])


def _tokens(captured: Captures) -> Iterator[Token]:
    """Yield a `Token` for each string, attribute, import, call, keyword argument and definition in a Python file.

    `captured` holds the syntax nodes that `_PATTERNS` matched in the file. Docstrings are left out.
    """
    for node in captured.get("string", ()):
        if node.parent and node.parent.type not in ("concatenated_string", "expression_statement"):
            yield Token(node.start_point.row, "string", _string_value(node), written=_string_value(node, True))
    for node in captured.get("attribute", ()):
        yield Token(node.end_point.row, "member", field(node, "attribute"), field(node, "object").rpartition(".")[2])
    for node in captured.get("import", ()):
        yield from _import_tokens(node)
    for node in captured.get("call", ()):
        callee = field(node, "function")
        yield Token(node.start_point.row, "called", callee.rpartition(".")[2])
        if _PATCHING_FUNCTION.fullmatch(callee):
            yield from _patched_tokens(node)
    for node in captured.get("keyword", ()):
        yield Token(node.start_point.row, "keyword", text(node))
    for node in captured.get("defined", ()):
        yield Token(node.start_point.row, "defined", text(node))
    for node in captured.get("definition", ()):
        yield Token(node.start_point.row, "defined", field(node, "name"))


def _statements(source: bytes, captured: Captures) -> list[str]:
    """Return a module's lines without its docstrings, comments, decorators, imports and signatures."""
    strings = captured.get("string", ())
    docstrings = [node for node in strings if node.parent and node.parent.type == "expression_statement"]
    spans = [node.byte_range for node in (*docstrings, *captured.get("inert", ()), *captured.get("import", ()))]
    spans += [(node.start_byte, body_start(node)) for node in captured.get("definition", ())]
    return lines_outside(source, spans)


@lru_cache(maxsize=32)
def read(file: File) -> ParsedCode:
    """Return what a Python file defines, the names and strings that it uses, and its statements."""
    source = file.read()
    root = parse(source)
    captured = QueryCursor(_query()).captures(root)
    return ParsedCode(_symbols(root), sorted(_tokens(captured)), _statements(source, captured))
