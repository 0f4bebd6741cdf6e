"""Which strings in Python code refer to names, and which names the others spell as data."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from tree_sitter import Node

from taskmine.languages.python.syntax import text
from taskmine.perturb.analysis.other_files import tag_words

# A string; what it names; and for a member, the object that has it.
Claim = tuple[Node, Literal["variable", "member", "inert"], Node | None]

_LOOKUPS = {"getattr", "setattr", "hasattr", "delattr", "object", "spy", "__setattr__"}
_DOTTED = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*")
_TYPE = re.compile(r"""["'][\w.\[\], |]*["']""")
_TYPING = re.compile(r"(\w+\.)?(Optional|Union|Type|Callable|List|Dict|Set|Tuple|Iterable|Iterator|Sequence|Mapping)")
_AROUND_TYPES = {"subscript", "generic_type", "type_parameter", "list", "tuple", "binary_operator", "union_type"}
_FIELDS = re.compile(r"%\((\w+)\)|\{([\w.\[\]]+)[!:}]|<(?:\w+:)?(\w+)>|\$\{?(\w+)|\?P<(\w+)")


def _content(node: Node) -> str | None:
    plain = node.type == "string" and node.named_child_count == 3 and node.named_children[1].type == "string_content"
    return text(node.named_children[1]) if plain else None


def _names(node: Node) -> Iterator[Node]:
    """The strings in a list, or a sum of lists, that could each be a name."""
    if node.type in ("list", "tuple", "set", "binary_operator", "expression_list", "parenthesized_expression"):
        for child in node.named_children:
            yield from _names(child)
    elif (_content(node) or "").isidentifier():
        yield node


def docstring(body: Node) -> Node | None:
    first = next((child for child in body.named_children if child.type != "comment"), None)
    inner = first.named_children[0] if first and first.type == "expression_statement" else None
    return inner if inner and inner.type == "string" and "f" not in text(inner.children[0]).lower() else None


def chains(string: Node) -> Iterator[list[tuple[int, str]]]:
    content = string.named_children[1]
    spelt = (content.text or b"").decode("latin-1")  # so that offsets count bytes
    for match in _DOTTED.finditer(spelt):
        yield [(content.start_byte + match.start() + name.start(), name[0]) for name in re.finditer(r"\w+", match[0])]


def assigned(target: str, value: Node) -> Iterator[Claim]:
    if target == "__all__":
        yield from ((string, "variable", None) for string in _names(value))
    elif target in ("__slots__", "__match_args__"):
        yield from ((string, "member", None) for string in _names(value))
    elif value.type == "call" and re.search(r"(TypeVar|NewType|ParamSpec|[tT]uple|TypedDict)\(", text(value)[:40]):
        first = value.named_children[-1].named_children[:1]
        yield from ((string, "variable", None) for string in first if _content(string) == target)


def in_call(callee: str, arguments: Sequence[Node]) -> Iterator[Claim]:
    if callee in _LOOKUPS and len(arguments) > 1 and (_content(arguments[1]) or "").isidentifier():
        yield arguments[1], "member", arguments[0]
    elif callee in ("attrgetter", "methodcaller") and arguments and _DOTTED.fullmatch(_content(arguments[0]) or ""):
        yield arguments[0], "member", None
    elif callee == "parametrize" and arguments:  # a test's parameters keep their names, unless they are fixtures
        listed = [arguments[0]] if _content(arguments[0]) else _names(arguments[0])
        yield from ((string, "inert", None) for string in listed)
    elif callee in ("cast", "TypeVar"):
        types = arguments[:1] if callee == "cast" else [a.named_children[-1] for a in arguments[1:] if a.named_children]
        yield from ((string, "variable", None) for string in types if _content(string))


def declared_fields(callee: str, arguments: Sequence[Node]) -> list[str]:
    """Members that are declared in a string, as a named tuple's are."""
    declares = callee in ("namedtuple", "Enum", "IntEnum", "Flag") and len(arguments) > 1
    return re.findall(r"\w+", text(arguments[1])) if declares else []


def is_annotation(string: Node) -> bool:
    if not _TYPE.fullmatch(text(string)) or not _content(string):
        return False
    node, typed = string.parent, False
    while node and (node.type == "type" or node.type in _AROUND_TYPES):
        head = text(node.named_children[0]) if node.type in ("subscript", "generic_type") else ""
        if head.endswith(("Literal", "Annotated")):
            return False
        typed |= node.type == "type" or bool(_TYPING.fullmatch(head))
        node = node.parent
    return typed


def template(string: Node) -> str:
    """Its text, with `{}` for each formatted value and for whatever is added to it or follows it as a prefix."""
    value = "".join(text(p) if p.type == "string_content" else "{}" for p in string.named_children[1:-1])
    if parent := re.fullmatch(r"\w+_|_\w+", value) and string.parent:
        around = text(parent.parent.named_children[0]) if parent.type == "argument_list" and parent.parent else ""
        if parent.type == "binary_operator" or around.endswith(("swith", "fix")):
            return f"{value}{{}}" if value.endswith("_") else f"{{}}{value}"
    return value


def family(value: str) -> str | None:
    """The shape of the names that a string may compute, such as `visit_{}`."""
    match = re.fullmatch(r"(\w*[A-Za-z]_)?(?:%s|\{\w*\})(_[A-Za-z]\w*)?", value)
    return f"{match[1] or ''}{{}}{match[2] or ''}" if match and any(match.groups()) else None


def spelt(value: str) -> Iterator[str]:
    """The names that a data string may stand for: itself, as an option, a lookup, a field or a route's part."""
    if len(value) < 100 and re.fullmatch(r"[-\w./;]+|-[-\w /]+", value):
        parts = re.split(r"[./; ]+" if value.startswith("-") or "/" not in value else "$^", value)
        for part in (part.lstrip("-").replace("-", "_") for part in parts):
            yield from (part, *part.split("__"), *([part.lower()] if part.isupper() else []))
    for groups in _FIELDS.findall(value):
        yield from re.findall(r"\w+", "".join(groups))
    yield from tag_words(value)
