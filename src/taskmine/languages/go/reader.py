"""What a Go file defines, the names and strings that it uses, and where its tests are."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, lru_cache

import tree_sitter_go
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from taskmine.core.tree import File, Tree, folder_of
from taskmine.languages.go.modules import is_built
from taskmine.languages.parsed import PLACEHOLDER, Definition, ParsedCode, Symbol, Token
from taskmine.languages.syntax import comment_above, cut, definition, field, lines_outside, text

_TEST = re.compile(rb"(?m)^func\s+(?!TestMain\b)(?:Test|Example|Fuzz)\w*\s*\(")
_VERB = re.compile(r"%[-+# 0]*(\[\d+\])?[\d.*]*[a-zA-Z]")
_PATTERNS = """
[(interpreted_string_literal) (raw_string_literal)] @string
[(identifier) (type_identifier) (field_identifier)] @name
(field_declaration name: (_) @own)
(parameter_declaration name: (_) @own)
(short_var_declaration left: (expression_list (identifier) @own))
(call_expression function: (_) @called)
[(comment) (import_declaration) (package_clause)] @inert
[(function_declaration) (method_declaration)] @function
"""


@cache
def _language() -> Language:
    return Language(tree_sitter_go.language())


@cache
def _query() -> Query:
    return Query(_language(), _PATTERNS)


def _parse(file: File) -> Node:
    return Parser(_language()).parse(file.read()).root_node


def is_test_module(path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
    return path.endswith("_test.go") and is_built(path) and path in tree() and bool(_TEST.search(tree()[path].read()))


def test_name(test: str) -> str:
    return test.partition("::")[2].partition("/")[0]


def count_tests(file: File) -> int:
    return max(1, len(_TEST.findall(file.read())))


def module_name(path: str, roots: Sequence[str]) -> str:
    return folder_of(path).strip(".")


@lru_cache(maxsize=64)
def definitions(file: File) -> dict[str, Definition]:
    source, found = file.read(), {}
    for node in _parse(file).named_children:
        if node.type == "function_declaration" and (body := node.child_by_field_name("body")):
            is_test = bool(_TEST.match(source, node.start_byte))
            found[field(node, "name")] = definition(source, node, body, False, is_test)
    return found


def without_tests(file: File, names: Collection[str]) -> File:
    """Their comments go too, and the imports that only they used, which would not compile."""
    spans = [(found.start, found.end) for name, found in definitions(file).items() if name in names]
    comments = (re.search(rb"(?m)(^//.*\n)*\Z", file.read()[:start]) for start, _ in spans)
    left = cut(
        file, ((found.start() if found else start, end) for found, (start, end) in zip(comments, spans, strict=True))
    )
    before, after = (" ".join(_read(version).statements + _signatures(version)) for version in (file, left))
    unused = []
    for line in re.finditer(rb'(?m)^(?:import)?[ \t]*(\w+ +)?"([\w.~/-]+)"[ \t]*(//.*)?\r?\n', left.read()):
        name = (line[1] or re.sub(rb"[./]v\d+$", b"", line[2]).rpartition(b"/")[2]).strip().decode()
        if re.search(rf"\b{re.escape(name)}\.", before) and not re.search(rf"\b{re.escape(name)}\.", after):
            unused.append(line.span())
    return cut(left, unused)


def _signatures(file: File) -> list[str]:
    return [symbol.signature for symbol in _read(file).symbols.values()]


def _function(node: Node) -> Symbol:
    listed = node.child_by_field_name("parameters")
    parameters = [part for part in (listed.named_children if listed else ()) if part.type != "comment"]
    names = [[text(name) for name in part.children_by_field_name("name")] for part in parameters]
    types = [field(part, "type") for part, own in zip(parameters, names, strict=True) for _ in own or [""]]
    signature = " ".join(f"{field(node, 'type_parameters')}{text(listed)} {field(node, 'result')}".split())
    all_names = tuple(name for own in names for name in own)
    return Symbol("function", signature, all_names, comment_above(node), f"{types} {field(node, 'result')}")


def _specs(node: Node) -> Iterator[Node]:
    for child in node.named_children:
        yield from _specs(child) if child.type.endswith(("_list", "_type")) else [child]


def _symbols(root: Node) -> Iterator[tuple[str, Symbol]]:
    for node in root.named_children:
        if node.type in ("function_declaration", "method_declaration"):
            receiver = re.search(r"(\w+)(\[.*\])?\s*\)$", field(node, "receiver"))
            yield (f"{receiver[1]}." if receiver else "") + field(node, "name"), _function(node)
        for spec in _specs(node) if node.type in ("type_declaration", "const_declaration", "var_declaration") else ():
            doc, shape = comment_above(spec) or comment_above(node), spec.child_by_field_name("type")
            if node.type != "type_declaration":
                typed = f" {text(shape)}".rstrip()
                yield from (
                    (text(name), Symbol("value", typed, doc=doc)) for name in spec.children_by_field_name("name")
                )
            elif shape:
                has_members = shape.type in ("struct_type", "interface_type")
                yield (
                    field(spec, "name"),
                    Symbol("type", f" {shape.type[:-5] if has_members else text(shape)}", doc=doc),
                )
                for member in _specs(shape) if has_members else ():
                    typed = f" {field(member, 'type')}"
                    symbol = (
                        _function(member)
                        if member.type == "method_elem"
                        else Symbol("attribute", typed, doc=comment_above(member))
                    )
                    yield from (
                        (f"{field(spec, 'name')}.{text(n)}", symbol) for n in member.children_by_field_name("name")
                    )


def _tokens(captured: dict[str, list[Node]]) -> Iterator[Token]:
    for node in captured.get("string", ()):
        if node.parent and node.parent.type != "import_spec":
            written = text(node)[1:-1].replace('\\"', '"')
            yield Token(node.start_point.row, "string", _VERB.sub(PLACEHOLDER, written), written=written)
    # A test is usually inside its package, so any bare name may be the package's, unless the file declares it.
    own = {text(node) for node in captured.get("own", ()) if text(node)[0].islower()}
    for node in (node for node in captured.get("name", ()) if text(node) not in own):
        owner = field(node.parent, "operand") or field(node.parent, "package") if node.parent else ""
        yield Token(node.start_point.row, "member", text(node), owner if owner != text(node) else "")
    yield from (Token(n.start_point.row, "called", text(n).rpartition(".")[2]) for n in captured.get("called", ()))


@lru_cache(maxsize=32)
def _read(file: File) -> ParsedCode:
    root = _parse(file)
    captured = QueryCursor(_query()).captures(root)
    heads = ((n.start_byte, (n.child_by_field_name("body") or n).start_byte + 1) for n in captured.get("function", ()))
    statements = lines_outside(file.read(), [*(node.byte_range for node in captured.get("inert", ())), *heads])
    return ParsedCode(dict(_symbols(root)), sorted(_tokens(captured)), statements)


def read_code(path: str, file: File | None) -> ParsedCode:
    return _read(file or File.of(b""))
