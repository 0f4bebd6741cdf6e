"""What a JavaScript or TypeScript file defines, and the names and strings that it uses."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from tree_sitter import Node

from taskmine.core.tree import File
from taskmine.languages.node.syntax import FUNCTIONS, STRINGS, TEST_CALL, captures, parse, value
from taskmine.languages.parsed import ParsedCode, Symbol, Token
from taskmine.languages.syntax import comment_above, field, lines_outside, text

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
_TYPES = ("interface_declaration", "type_alias_declaration", "enum_declaration")
_OPTIONS = re.compile(r"(?i).*(opts|options?|config|settings|params)\??")
_EXPORTED = re.compile(r"(?:module\.)?exports\.(\w+)|(\w+)\.prototype(\.\w+)")


def module_name(path: str, roots: Sequence[str]) -> str:
    return re.sub(r"((^|/)index)?(\.d)?\.[cm]?[jt]sx?$", "", path)


def _home(specifier: str) -> str:
    return (
        module_name(f"{specifier}.js" if not re.search(r"\.[cm]?[jt]sx?$", specifier) else specifier, ())
        .rpartition("/")[2]
        .strip(".")
    )


def _doc(node: Node) -> str:
    outer = node.parent if node.parent and node.parent.type == "export_statement" else node
    return re.split(r"(?m)^@", comment_above(outer))[0].strip()


def _function(node: Node, doc: str) -> Symbol:
    listed = node.child_by_field_name("parameters")
    written = [" ".join(text(p).split()) for p in (listed.named_children if listed else ()) if p.type != "comment"]
    written = written or list(filter(None, [field(node, "parameter")]))
    names = tuple(re.split(r"[?:=]", part)[0].strip() for part in written)
    return Symbol("function", f"({', '.join(written)}){' '.join(field(node, 'return_type').split())}", names, doc)


def _assigned(node: Node | None, doc: str) -> Symbol:
    if node and node.type in FUNCTIONS:
        return _function(node, doc)
    return Symbol("import") if re.match(r"require\(", text(node)) else Symbol("value", doc=doc)


def _members(owner: str, body: Node | None) -> Iterator[tuple[str, Symbol]]:
    for member in body.named_children if body else ():
        name = field(member, "name") or (text(member) if member.type == "property_identifier" else "")
        if member.child_by_field_name("parameters") and not any(c.type in ("get", "set") for c in member.children):
            # The name that the rules for interfaces know a constructor by.
            yield f"{owner}.{'__init__' if name == 'constructor' else name}", _function(member, _doc(member))
            assigned = re.findall(r"\bthis\.(\w+)\s*=(?!=)", text(member))
            yield from ((f"{owner}.{attribute}", Symbol("attribute")) for attribute in assigned)
        elif name.isidentifier():
            yield f"{owner}.{name}", Symbol("attribute", " ".join(field(member, "type").split()), doc=_doc(member))


def _symbols(root: Node) -> Iterator[tuple[str, Symbol]]:
    for outer in root.named_children:
        node = outer.child_by_field_name("declaration") or outer
        name, doc = field(node, "name"), _doc(node)
        if node.child_by_field_name("parameters"):
            yield name, _function(node, doc)
        elif node.type.endswith("class_declaration") or node.type in _TYPES:
            base = next((text(child) for child in node.children if child.type == "class_heritage"), "")
            yield (
                name,
                Symbol("type", doc=doc)
                if node.type in _TYPES
                else Symbol("class", base.removeprefix("extends "), doc=doc),
            )
            shape = node.child_by_field_name("body") or node.child_by_field_name("value")
            yield from _members(name, shape if shape and shape.type.endswith(("body", "object_type")) else None)
        elif node.type in ("lexical_declaration", "variable_declaration"):
            declared = (part for part in node.named_children if field(part, "name").isidentifier())
            yield from ((field(part, "name"), _assigned(part.child_by_field_name("value"), doc)) for part in declared)
        elif node.type == "export_statement":
            clauses = (part for part in node.named_children if part.type == "export_clause")
            yield from (
                (field(s, "alias") or field(s, "name"), Symbol("import")) for c in clauses for s in c.named_children
            )
        elif node.type == "expression_statement" and (found := _EXPORTED.fullmatch(field(node.children[0], "left"))):
            yield "".join(found.groups("")), _assigned(node.children[0].child_by_field_name("right"), doc)


def _is_label(node: Node) -> bool:
    """A test's title or a module's path, which is no text of the program's."""
    parent = node.parent
    if parent and parent.type == "arguments" and parent.parent and parent.named_children[0] == node:
        callee = field(parent.parent, "function")
        return callee in ("require", "import") or bool(TEST_CALL.match(callee))
    return bool(parent and parent.type in ("import_statement", "export_statement", "expression_statement"))


def _source(node: Node) -> str | None:
    """The module that a name is imported or required from."""
    holder = node.parent and node.parent.parent
    holder = holder.parent if holder and holder.type == "import_clause" else holder
    found = re.search(r"""(?:from|= *(?:require|await import)\()\s*["']([^"']+)["']\)?;?$""", text(holder))
    return _home(found[1]) if found else None


def _tokens(captured: dict[str, list[Node]]) -> Iterator[Token]:
    for node in captured.get("string", ()):
        if node.type in STRINGS and not _is_label(node):
            yield Token(node.start_point.row, "string", value(node), written=value(node, as_written=True))
    for node in captured.get("member", ()):
        name, owner = field(node, "property"), field(node, "object").rpartition(".")[2]
        yield Token(node.end_point.row, "member", name, owner)
        if _OPTIONS.fullmatch(owner):  # an option is declared nowhere, and yet a test must spell it
            yield Token(node.end_point.row, "string", name, written=name)
    for node in (*captured.get("imported", ()), *captured.get("destructured", ())):
        name = field(node, "name") or text(node)
        if (home := _source(node)) is not None:
            yield Token(node.start_point.row, "member", name, home)
        else:
            yield Token(node.start_point.row, "string", name, written=name)
    yield from (Token(n.start_point.row, "called", text(n).rpartition(".")[2]) for n in captured.get("called", ()))
    yield from (Token(node.start_point.row, "keyword", text(node)) for node in captured.get("keyword", ()))


@lru_cache(maxsize=32)
def _read(file: File) -> ParsedCode:
    captured = captures(file, _PATTERNS)
    heads = (
        (n.start_byte, (n.child_by_field_name("body") or n).start_byte + 1) for n in captured.get("definition", ())
    )
    statements = lines_outside(file.read(), [*(node.byte_range for node in captured.get("inert", ())), *heads])
    symbols: dict[str, Symbol] = {}
    for name, symbol in _symbols(parse(file)):
        if name not in symbols or symbol.kind == "function" != symbols[name].kind:
            symbols[name] = symbol
    return ParsedCode(symbols, sorted(_tokens(captured)), statements)


def read_code(path: str, file: File | None) -> ParsedCode:
    return _read(file or File.of(b""))
