"""Listing what a JavaScript or TypeScript file defines, and the names and strings that it uses."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from taskmine.core.tree import File
from taskmine.languages.node.syntax import FUNCTIONS, STRINGS, TEST_CALL, captures, parse, string_value
from taskmine.languages.parsed import ParsedCode, Symbol, Token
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
[(string) (template_string)] @string
(member_expression) @member
(import_specifier) @imported
(shorthand_property_identifier_pattern) @destructured
(pair key: (property_identifier) @keyword)
(shorthand_property_identifier) @keyword
(call_expression function: (_) @called)
(new_expression constructor: (_) @called)
[(comment) (import_statement)] @inert
[(function_declaration) (method_definition) (class_declaration)] @definition
"""
_TYPE_DECLARATIONS = ("interface_declaration", "type_alias_declaration", "enum_declaration")
# The usual names of an object of options, such as `opts` or `parserConfig`.
_OPTIONS_OBJECT = re.compile(r"(?i).*(opts|options?|config|settings|params)\??")
# The left side of an assignment that exports something, such as `exports.name` or `Class.prototype.name`.
_EXPORTED = re.compile(r"(?:module\.)?exports\.(\w+)|(\w+)\.prototype(\.\w+)")
# The end of a statement that imports, such as `from "./a"` or `= require("./a");`.
_IMPORTED_FROM = re.compile(r"""(?:from|= *(?:require|await import)\()\s*["']([^"']+)["']\)?;?$""")

NamedSymbols = Iterator[tuple[str, Symbol]]


def import_path(path: str) -> str:
    """Return a file's path as written in an import: `src/calc.ts` and `src/calc/index.js` both give `src/calc`."""
    return re.sub(r"((^|/)index)?(\.d)?\.[cm]?[jt]sx?$", "", path)


def _doc_comment(node: Node) -> str:
    """Return the comment above a declaration, up to its first tag such as `@param`."""
    if node.parent and node.parent.type == "export_statement":
        node = node.parent
    return re.split(r"(?m)^@", comment_above(node))[0].strip()


def _function_symbol(node: Node, doc: str) -> Symbol:
    parameters = [one_spaced(text(part)) for part in children_of(node, "parameters") if part.type != "comment"]
    if not parameters and field(node, "parameter"):  # An arrow function without parentheses.
        parameters = [field(node, "parameter")]
    names = tuple(re.split(r"[?:=]", parameter)[0].strip() for parameter in parameters)
    return Symbol("function", f"({', '.join(parameters)}){one_spaced(field(node, 'return_type'))}", names, doc)


def _assigned_symbol(value: Node | None, doc: str) -> Symbol:
    """Return a `Symbol` for a variable that is assigned the expression `value` and has the comment `doc`.

    Its kind is `function` for a function, `import` for a `require(...)` call, and `value` for anything else.
    """
    if value and value.type in FUNCTIONS:
        return _function_symbol(value, doc)
    if text(value).startswith("require("):
        return Symbol("import")
    return Symbol("value", doc=doc)


def _member_symbols(owner: str, body: Node) -> NamedSymbols:
    """Yield the dotted name and `Symbol` of each method and attribute in the body of a class, interface or enum.

    `owner` is the name of that class, interface or enum. Attributes that a method sets with `this.x = ...` are
    included. A constructor is given the name `__init__`.
    """
    for member in body.named_children:
        name = text(member) if member.type == "property_identifier" else field(member, "name")
        is_accessor = any(child.type in ("get", "set") for child in member.children)
        if member.child_by_field_name("parameters") and not is_accessor:
            if name == "constructor":
                name = "__init__"  # The code that drafts prompts uses this name for every constructor.
            yield f"{owner}.{name}", _function_symbol(member, _doc_comment(member))
            for attribute in re.findall(r"\bthis\.(\w+)\s*=(?!=)", text(member)):
                yield f"{owner}.{attribute}", Symbol("attribute")
        elif name.isidentifier():
            yield f"{owner}.{name}", Symbol("attribute", one_spaced(field(member, "type")), doc=_doc_comment(member))


def _class_symbols(node: Node, doc: str) -> NamedSymbols:
    """Yield `(name, Symbol)` for the class or type that `node` declares, and then for each member."""
    name = field(node, "name")
    if node.type in _TYPE_DECLARATIONS:
        yield name, Symbol("type", doc=doc)
    else:
        base = next((text(child) for child in node.children if child.type == "class_heritage"), "")
        yield name, Symbol("class", base.removeprefix("extends "), doc=doc)
    body = node.child_by_field_name("body") or node.child_by_field_name("value")
    if body and body.type.endswith(("body", "object_type")):
        yield from _member_symbols(name, body)


def _statement_symbols(statement: Node) -> NamedSymbols:
    """Yield the name and `Symbol` of each thing that one top-level statement defines or exports."""
    node = statement.child_by_field_name("declaration") or statement
    doc = _doc_comment(node)
    if node.child_by_field_name("parameters"):
        yield field(node, "name"), _function_symbol(node, doc)
    elif node.type.endswith("class_declaration") or node.type in _TYPE_DECLARATIONS:
        yield from _class_symbols(node, doc)
    elif node.type in ("lexical_declaration", "variable_declaration"):
        for variable in node.named_children:
            if field(variable, "name").isidentifier():
                yield field(variable, "name"), _assigned_symbol(variable.child_by_field_name("value"), doc)
    elif node.type == "export_statement":
        for clause in node.named_children:
            if clause.type == "export_clause":
                for exported in clause.named_children:
                    yield field(exported, "alias") or field(exported, "name"), Symbol("import")
    elif node.type == "expression_statement":
        assignment = node.children[0]
        if target := _EXPORTED.fullmatch(field(assignment, "left")):
            yield "".join(target.groups("")), _assigned_symbol(assignment.child_by_field_name("right"), doc)


def _symbols(root: Node) -> dict[str, Symbol]:
    """Return a dict that maps each top-level name and class member of a file, such as `Cart.total`, to its `Symbol`.

    `root` is the file's syntax tree. If a name has several definitions, the first function is kept, or else the first
    definition.
    """
    symbols: dict[str, Symbol] = {}
    for statement in root.named_children:
        for name, symbol in _statement_symbols(statement):
            if name not in symbols or (symbol.kind == "function" and symbols[name].kind != "function"):
                symbols[name] = symbol
    return symbols


def _is_title_or_module_path(string: Node) -> bool:
    """Return whether a string literal is a test's title, an imported module's path, or a directive like `"use strict"`.

    Such strings are not data that the program works with.
    """
    parent = string.parent
    if not parent:
        return False
    if parent.type == "arguments" and parent.parent and parent.named_children[0] == string:
        callee = field(parent.parent, "function")
        return callee in ("require", "import") or bool(TEST_CALL.match(callee))
    return parent.type in ("import_statement", "export_statement", "expression_statement")


def _module_imported_from(name: Node) -> str | None:
    """Return the last part of the path that `name` is imported from: `import {add} from "./lib/calc"` gives `calc`.

    `name` is the syntax node for `add` in that example. Return None if `name` is not imported, as in
    `const {add} = options`.
    """
    statement = name.parent.parent if name.parent else None
    if statement and statement.type == "import_clause":
        statement = statement.parent
    found = _IMPORTED_FROM.search(text(statement))
    if not found:
        return None
    path = found[1] if re.search(r"\.[cm]?[jt]sx?$", found[1]) else f"{found[1]}.js"
    return import_path(path).rpartition("/")[2].strip(".")


def _tokens(captured: Captures) -> Iterator[Token]:
    """Yield a `Token` for each string, property, import, call and object key in a file.

    `captured` holds the syntax nodes that the tree-sitter query `_PATTERNS` found in the file.
    """
    for node in captured.get("string", ()):
        if node.type in STRINGS and not _is_title_or_module_path(node):
            yield Token(node.start_point.row, "string", string_value(node), written=string_value(node, as_written=True))
    for node in captured.get("member", ()):
        name = field(node, "property")
        owner = field(node, "object").rpartition(".")[2]
        yield Token(node.end_point.row, "member", name, owner)
        # The name in `opts.name` is declared nowhere, but a test must spell it correctly, so it counts as a string.
        if _OPTIONS_OBJECT.fullmatch(owner):
            yield Token(node.end_point.row, "string", name, written=name)
    for node in (*captured.get("imported", ()), *captured.get("destructured", ())):
        name = field(node, "name") or text(node)
        module = _module_imported_from(node)
        if module is None:
            yield Token(node.start_point.row, "string", name, written=name)
        else:
            yield Token(node.start_point.row, "member", name, module)
    for node in captured.get("called", ()):
        yield Token(node.start_point.row, "called", text(node).rpartition(".")[2])
    for node in captured.get("keyword", ()):
        yield Token(node.start_point.row, "keyword", text(node))


@lru_cache(maxsize=32)
def read(file: File) -> ParsedCode:
    """Return what a JavaScript or TypeScript file defines, the names and strings that it uses, and its statements."""
    captured = captures(file, _PATTERNS)
    not_statements = [node.byte_range for node in captured.get("inert", ())]
    not_statements += [(node.start_byte, body_start(node) + 1) for node in captured.get("definition", ())]
    return ParsedCode(_symbols(parse(file)), sorted(_tokens(captured)), lines_outside(file.read(), not_statements))
