"""Where a JavaScript file's tests are."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache

from tree_sitter import Node

from taskmine.core.tree import File
from taskmine.languages.node.syntax import FUNCTIONS, STRINGS, TEST_CALL, captures, value
from taskmine.languages.parsed import Definition
from taskmine.languages.syntax import cut, definition, field

_GROUPS = ("describe", "suite", "context")
_EXCUSE = re.compile(r"^x|\.(skip|todo|fails|failing)\b")
_FILLED = re.compile(r"\{\}|%[a-z#$]|\$[\w.]+")  # what a template, or `each`, fills in
_ANYTHING = "{}"


def test_name(test: str) -> str:
    return test.partition("::")[2]


def count_tests(file: File) -> int:
    return max(1, len(re.findall(rb"(?m)^\s*(?:it|test)\b", file.read())))


def _declared(call: Node) -> tuple[str, str, Node] | None:
    """For a call that declares a test or a group: which, its title, and its function."""
    kind, listed = TEST_CALL.match(field(call, "function")), call.child_by_field_name("arguments")
    arguments = listed.named_children if listed and kind else []
    if not kind or not (body := next((part for part in arguments[1:] if part.type in FUNCTIONS), None)):
        return None
    return kind[1], value(arguments[0]) if arguments[0].type in STRINGS else _ANYTHING, body


def _enclosing(node: Node) -> Iterator[tuple[str, str, Node]]:
    while node.parent:
        node = node.parent
        if node.type == "call_expression" and (found := _declared(node)):
            yield found


@lru_cache(maxsize=64)
def definitions(file: File) -> dict[str, Definition]:
    source, found, seen = file.read(), {}, Counter[str]()
    for call in sorted(captures(file, "(call_expression) @call").get("call", ()), key=lambda node: node.start_byte):
        if not (own := _declared(call)) or own[0] in _GROUPS:
            continue
        name = "::".join(title for _, title, _ in reversed([own, *_enclosing(call)]))
        seen[name] += 1
        # A title that is all gaps would claim every test of its group.
        pattern = "(?s)" + ".*".join(map(re.escape, _FILLED.split(name))) + r"( #\d+)?"
        names = pattern if _FILLED.search(name) and _FILLED.sub("", name).strip(": ") else None
        excused = bool(_EXCUSE.search(field(call, "function")))
        found[name + (f" #{seen[name]}" if seen[name] > 1 else "")] = definition(
            source, call, own[2], excused, True, names
        )
    return found


def without_tests(file: File, names: Collection[str]) -> File:
    """One that shares a line with other code stays, since cutting the line could break the file."""
    source, spans = file.read(), {(d.start, d.end) for name, d in definitions(file).items() if name in names}
    outer = (span for span in spans if not any(o != span and o[0] <= span[0] and span[1] <= o[1] for o in spans))
    return cut(file, ((a, b) for a, b in outer if re.match(rb"\s*(await )?[xf]?(it|test|specify)\b", source[a:b])))
