"""Listing what a Go file defines, and the names and strings that it uses."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

import tree_sitter_go
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from taskmine.core.tree import File
from taskmine.languages.parsed import PLACEHOLDER, ParsedCode, Symbol, Token
from taskmine.languages.syntax import (
    Captures,
    body_start,
    children_of,
    comment_above,
    field,
    lines_outside,
    one_spaced,
    text,
)

_PATTERNS = """
[(interpreted_string_literal) (raw_string_literal)] @string
[(identifier) (type_identifier) (field_identifier)] @name
(field_declaration name: (_) @declared)
(parameter_declaration name: (_) @declared)
(short_var_declaration left: (expression_list (identifier) @declared))
(call_expression function: (_) @called)
[(comment) (import_declaration) (package_clause)] @inert
[(function_declaration) (method_declaration)] @function
"""
# A verb of the fmt package, such as `%d` or `%-8.2f`.
_FORMAT_VERB = re.compile(r"%[-+# 0]*(\[\d+\])?[\d.*]*[a-zA-Z]")
# Finds `Stack` in the receiver `(s *Stack[T])`.
_RECEIVER_TYPE = re.compile(r"(\w+)(\[.*\])?\s*\)$")


@cache
def _grammar() -> Language:
    return Language(tree_sitter_go.language())


@cache
def _query() -> Query:
    return Query(_grammar(), _PATTERNS)


def parse(file: File) -> Node:
    """Return the root of the syntax tree of a Go file."""
    return Parser(_grammar()).parse(file.read()).root_node


def _declared_names(node: Node) -> list[str]:
    return [text(name) for name in node.children_by_field_name("name")]


def _function_symbol(node: Node) -> Symbol:
    """Return a `Symbol` with the signature, parameter names, comment and types of a function or method.

    A type that several parameters share is listed once for each: `a, b int` gives `int` twice.
    """
    names: list[str] = []
    types: list[str] = []
    for parameter in children_of(node, "parameters"):
        if parameter.type != "comment":
            declared = _declared_names(parameter)
            names += declared
            types += [field(parameter, "type")] * max(len(declared), 1)
    result = field(node, "result")
    signature = one_spaced(f"{field(node, 'type_parameters')}{field(node, 'parameters')} {result}")
    return Symbol("function", signature, tuple(names), comment_above(node), f"{types} {result}")


def _items(node: Node) -> Iterator[Node]:
    """Yield the parts of a syntax node, such as each constant in `const (...)` or each field of a struct."""
    for child in node.named_children:
        if child.type.endswith(("_list", "_type")):
            yield from _items(child)
        else:
            yield child


def _type_symbols(spec: Node, doc: str) -> Iterator[tuple[str, Symbol]]:
    """Yield (name, symbol) for the type that `spec` declares, and for its members if it is a struct or interface.

    A field or method is named like `Stack.items`. `doc` is the comment above the type.
    """
    name = field(spec, "name")
    shape = spec.child_by_field_name("type")
    if not shape:
        return
    if shape.type not in ("struct_type", "interface_type"):
        yield name, Symbol("type", f" {text(shape)}", doc=doc)
        return
    yield name, Symbol("type", f" {shape.type.removesuffix('_type')}", doc=doc)
    for member in _items(shape):
        if member.type == "method_elem":
            symbol = _function_symbol(member)
        else:
            symbol = Symbol("attribute", f" {field(member, 'type')}", doc=comment_above(member))
        for member_name in _declared_names(member):
            yield f"{name}.{member_name}", symbol


def _symbols(root: Node) -> Iterator[tuple[str, Symbol]]:
    """Yield (name, symbol) for each function, type, constant and variable at the top level of a parsed file.

    Methods and fields are included, under names like `Stack.Push`.
    """
    for node in root.named_children:
        if node.type in ("function_declaration", "method_declaration"):
            receiver = _RECEIVER_TYPE.search(field(node, "receiver"))
            prefix = f"{receiver[1]}." if receiver else ""
            yield prefix + field(node, "name"), _function_symbol(node)
        elif node.type == "type_declaration":
            for spec in _items(node):
                yield from _type_symbols(spec, comment_above(spec) or comment_above(node))
        elif node.type in ("const_declaration", "var_declaration"):
            for spec in _items(node):
                doc = comment_above(spec) or comment_above(node)
                for name in _declared_names(spec):
                    yield name, Symbol("value", f" {field(spec, 'type')}".rstrip(), doc=doc)


def _qualifier(name: Node) -> str:
    """Return the text before the dot that precedes an identifier, or "" if there is no such dot.

    For the node `Println` in `fmt.Println`, the result is `fmt`.
    """
    if not name.parent:
        return ""
    qualifier = field(name.parent, "operand") or field(name.parent, "package")
    return "" if qualifier == text(name) else qualifier


def _tokens(captured: Captures) -> Iterator[Token]:
    """Yield a `Token` for each string, name and call among a Go file's syntax nodes, `captured`.

    Import paths are left out. So are lower-case names that the file declares as local variables, parameters or fields.
    """
    for node in captured.get("string", ()):
        if node.parent and node.parent.type != "import_spec":
            written = text(node)[1:-1].replace('\\"', '"')
            yield Token(node.start_point.row, "string", _FORMAT_VERB.sub(PLACEHOLDER, written), written=written)
    # A test is usually inside its package, so any bare name may be the package's, unless the file declares it.
    local_names = {text(node) for node in captured.get("declared", ()) if text(node)[0].islower()}
    for node in captured.get("name", ()):
        if text(node) not in local_names:
            yield Token(node.start_point.row, "member", text(node), _qualifier(node))
    for node in captured.get("called", ()):
        yield Token(node.start_point.row, "called", text(node).rpartition(".")[2])


@lru_cache(maxsize=32)
def read(file: File) -> ParsedCode:
    """Return what a Go file defines, the names and strings that it uses, and its statements."""
    root = parse(file)
    captured = QueryCursor(_query()).captures(root)
    not_statements = [node.byte_range for node in captured.get("inert", ())]
    not_statements += [(node.start_byte, body_start(node) + 1) for node in captured.get("function", ())]
    return ParsedCode(dict(_symbols(root)), sorted(_tokens(captured)), lines_outside(file.read(), not_statements))
