"""Finding or cutting out the tests in a JavaScript or TypeScript file."""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from taskmine.core.tree import File
from taskmine.languages.node.syntax import FUNCTIONS, STRINGS, TEST_CALL, captures, string_value
from taskmine.languages.parsed import PLACEHOLDER, Definition
from taskmine.languages.syntax import children_of, cut, definition, field

_GROUPS = ("describe", "suite", "context")
_SKIP_OR_XFAIL = re.compile(r"^x|\.(skip|todo|fails|failing)\b")
# The parts of a title that a template string or `each` fills in, such as `%s` and `$name`.
_GAP = re.compile(r"\{\}|%[a-z#$]|\$[\w.]+")
_STARTS_WITH_A_TEST = re.compile(rb"\s*(await )?[xf]?(it|test|specify)\b")


class _DeclaringCall(NamedTuple):
    """A call that declares a test or a group of tests, such as `it("adds", () => {...})`."""

    function: str
    title: str
    body: Node


def _as_declaring_call(node: Node) -> _DeclaringCall | None:
    """Return the function name, title and body if `node` is a call like `it(...)` or `describe(...)`, else None."""
    if node.type != "call_expression":
        return None
    function = TEST_CALL.match(field(node, "function"))
    if not function:
        return None
    arguments = children_of(node, "arguments")
    for body in arguments[1:]:
        if body.type in FUNCTIONS:
            title = string_value(arguments[0]) if arguments[0].type in STRINGS else PLACEHOLDER
            return _DeclaringCall(function[1], title, body)
    return None


def _full_title(call: Node) -> str:
    """Return a test's title joined to the titles of the `describe` blocks around it, such as `Cart::total::adds`."""
    titles = []
    node: Node | None = call
    while node:
        if declared := _as_declaring_call(node):
            titles.append(declared.title)
        node = node.parent
    return "::".join(reversed(titles))


def _pattern_for(title: str) -> str | None:
    """Turn a test title with placeholders into a regular expression: `adds %s` then matches `adds 1` and `adds 2`.

    Return None if the title has no placeholders. Also return None for a title of only placeholders, because the pattern
    would match unrelated tests.
    """
    if not _GAP.search(title) or not _GAP.sub("", title).strip(": "):
        return None
    return "(?s)" + ".*".join(map(re.escape, _GAP.split(title))) + r"( #\d+)?"


@lru_cache(maxsize=64)
def definitions(file: File) -> dict[str, Definition]:
    """Return a dict that maps the full title of each test in a file, such as `Cart::adds`, to its position and text.

    A second test with the same title has the key `Cart::adds #2`, which matches its test id.
    """
    source = file.read()
    calls = captures(file, "(call_expression) @call").get("call", ())
    found = {}
    times_seen = Counter[str]()
    for call in sorted(calls, key=lambda node: node.start_byte):
        declared = _as_declaring_call(call)
        if not declared or declared.function in _GROUPS:
            continue
        title = _full_title(call)
        times_seen[title] += 1
        key = title if times_seen[title] == 1 else f"{title} #{times_seen[title]}"
        excused = bool(_SKIP_OR_XFAIL.search(field(call, "function")))
        found[key] = definition(source, call, declared.body, excused=excused, names=_pattern_for(title))
    return found


def without_tests(file: File, names: Collection[str]) -> File:
    """Return a copy of `file` without the tests whose full titles, such as `Cart::adds`, are in `names`.

    A test that starts after other code on the same line is kept, because removing that line could break the file.
    """
    source = file.read()
    spans = {(test.start, test.end) for name, test in definitions(file).items() if name in names}
    to_cut = []
    for start, end in spans:
        is_nested = any(before <= start and end <= after for before, after in spans - {(start, end)})
        if not is_nested and _STARTS_WITH_A_TEST.match(source, start, end):
            to_cut.append((start, end))
    return cut(file, to_cut)
