"""What a Python file defines, and the names and strings that it uses."""

import inspect
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise

from tree_sitter import Node, Query, QueryCursor

from taskmine.core.tree import File, is_within
from taskmine.languages.parsed import FORMATTED, PLACEHOLDER, ParsedCode, Symbol, Token
from taskmine.languages.python.syntax import field, language, members, parse, text
from taskmine.languages.syntax import lines_outside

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


@cache
def _query() -> Query:
    return Query(language(), _PATTERNS)


def module_name(path: str, roots: Sequence[str]) -> str:
    root = max((root for root in roots if root != "." and is_within(path, root)), key=len, default="")
    return re.sub(r"(/__init__)?\.pyi?$", "", path.removeprefix(f"{root}/")).replace("/", ".")


def _value(node: Node, as_written: bool = False) -> str:
    """A string's text, with each formatted value as the placeholder or as it is written."""
    if node.type == "concatenated_string":
        return "".join(_value(part, as_written) for part in node.named_children if part.type == "string")
    parts = node.named_children[1:-1]
    value = "".join(PLACEHOLDER if part.type == "interpolation" and not as_written else text(part) for part in parts)
    value = re.sub(r"""\\(["'])""", r"\1", value)
    return value if as_written else FORMATTED.sub(PLACEHOLDER, value)


def _doc(node: Node) -> str:
    body = node.child_by_field_name("body")
    first = body.named_children[0] if body and body.named_children else None
    if first and first.type == "expression_statement" and first.children[0].type == "string":
        return inspect.cleandoc("".join(map(text, first.children[0].named_children[1:-1])))
    return ""


def _imported(node: Node) -> Iterator[tuple[str, str, str]]:
    """Each name that an import binds, its name at home, and the last part of the module that it comes from."""
    for item in node.children_by_field_name("name"):
        parts = [*field(node, "module_name").split("."), *(field(item, "name") or text(item)).split(".")]
        yield field(item, "alias") or text(item).partition(".")[0], parts[-1], parts[-2]


def _function(outer: Node, node: Node) -> Symbol:
    listed = node.child_by_field_name("parameters")
    written = [
        " ".join(text(part).split()) for part in (listed.named_children if listed else ()) if part.type != "comment"
    ]
    written = [part for part in written if part not in ("self", "cls")]
    names = tuple(re.split(r"[:=]", part)[0].strip() for part in written)
    returns = field(node, "return_type")
    signature = f"({', '.join(written)})" + (f" -> {' '.join(returns.split())}" if returns not in ("", "None") else "")
    if any(re.search(r"property$|\.setter$", text(child)) for child in outer.children if child.type == "decorator"):
        return Symbol("attribute", doc=_doc(node))
    return Symbol("function", signature, names, _doc(node))


def _symbols(root: Node) -> dict[str, Symbol]:
    found: dict[str, Symbol] = {}
    for owner, outer, node in members(root):
        prefix = "".join(f"{name}." for name in owner)
        if node.type == "function_definition":
            found[prefix + field(node, "name")] = _function(outer, node)
            for name in re.findall(r"\bself\.(\w+)(?:\s*:[^=\n]+)?\s*=(?!=)", text(node)) if owner else ():
                found.setdefault(prefix + name, Symbol("attribute"))
        elif node.type == "class_definition":
            found[prefix + field(node, "name")] = Symbol(
                "class", " ".join(field(node, "superclasses").split()), doc=_doc(node)
            )
        elif node.type in ("import_statement", "import_from_statement"):
            found.update((prefix + bound, Symbol("import")) for bound, _, _ in _imported(node))
        elif node.type == "expression_statement" and (name := field(node.children[0], "left")).isidentifier():
            found.setdefault(prefix + name, Symbol("attribute" if owner else "value"))
    return found


def _patch_targets(call: Node) -> Iterator[Token]:
    """What `patch("a.b.c")`, `patch.object(b, "c")` and `monkeypatch.setattr(b, "c", ...)` replace."""
    listed = call.child_by_field_name("arguments")
    arguments = [
        _value(part) if part.type == "string" else text(part) for part in (listed.named_children if listed else ())
    ]
    two = field(call, "function").endswith(("object", "setattr")) and arguments[1:] and arguments[1].isidentifier()
    parts = ".".join(arguments[: 2 if two else 1]).split(".")
    for owner, name in pairwise(parts):
        yield Token(call.start_point.row, "patched", name, owner)


def _tokens(captured: dict[str, list[Node]]) -> Iterator[Token]:
    for node in captured.get("string", ()):
        if node.parent and node.parent.type not in ("concatenated_string", "expression_statement"):
            yield Token(node.start_point.row, "string", _value(node), written=_value(node, as_written=True))
    for node in captured.get("attribute", ()):
        yield Token(node.end_point.row, "member", field(node, "attribute"), field(node, "object").rpartition(".")[2])
    for node in captured.get("import", ()):
        for _, name, owner in _imported(node):
            rows = range(node.start_point.row, node.end_point.row + 1)
            yield from (Token(row, "member", name, owner) for row in rows)
        parts = field(node, "module_name").split(".")
        yield Token(node.start_point.row, "member", parts[-1], "".join(parts[-2:-1]))
    for node in captured.get("call", ()):
        callee = field(node, "function")
        yield Token(node.start_point.row, "called", callee.rpartition(".")[2])
        if re.fullmatch(r"((mock\w*|unittest\.mock)\.)?patch(\.object)?|monkeypatch\.setattr", callee):
            yield from _patch_targets(node)
    yield from (Token(node.start_point.row, "keyword", text(node)) for node in captured.get("keyword", ()))
    yield from (Token(node.start_point.row, "defined", text(node)) for node in captured.get("defined", ()))
    yield from (Token(node.start_point.row, "defined", field(node, "name")) for node in captured.get("definition", ()))


def _statements(source: bytes, captured: dict[str, list[Node]]) -> list[str]:
    docs = [node for node in captured.get("string", ()) if node.parent and node.parent.type == "expression_statement"]
    spans = [node.byte_range for node in (*docs, *captured.get("inert", ()), *captured.get("import", ()))]
    for node in captured.get("definition", ()):
        spans.append((node.start_byte, (node.child_by_field_name("body") or node).start_byte))
    return lines_outside(source, spans)


@lru_cache(maxsize=32)
def _read(file: File) -> ParsedCode:
    source = file.read()
    root = parse(source)
    captured = QueryCursor(_query()).captures(root)
    return ParsedCode(_symbols(root), sorted(_tokens(captured)), _statements(source, captured))


def read_code(path: str, file: File | None) -> ParsedCode | None:
    """None if it is not Python. A file that does not exist reads as an empty one."""
    return _read(file or File.of(b"")) if path.endswith(".py") else None
