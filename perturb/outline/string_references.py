"""Recognises the strings in Python code that refer to names, as in `__all__ = ["load"]` and `getattr(x, "size")`."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from tree_sitter import Node

from taskmine.languages.syntax import text
from taskmine.perturb.outline.dotted_names import DottedName, Identifier
from taskmine.tasks.twins.patterns import NAME

# Functions that take an object and the name of its attribute. `object` is `mock.patch.object`.
_ATTRIBUTE_FUNCTIONS = {"getattr", "setattr", "hasattr", "delattr", "object", "spy", "__setattr__"}
_COLLECTION_NODES = {"list", "tuple", "set", "binary_operator", "expression_list", "parenthesized_expression"}
# The types of node that may lie between an annotation and a string inside it.
_ANNOTATION_NODES = {"type", "subscript", "generic_type", "type_parameter", "list", "tuple"}
_ANNOTATION_NODES |= {"binary_operator", "union_type"}

_DOTTED_NAME = re.compile(rf"{NAME}(?:\.{NAME})*")
# A call that repeats the name that it is assigned to, such as `T = TypeVar("T")` or `P = namedtuple("P", ...)`.
_SELF_NAMING_CALL = re.compile(r"(TypeVar|NewType|ParamSpec|[tT]uple|TypedDict)\(")
# A string literal that holds only what a type can, such as `"list[Order] | None"`.
_QUOTED_TYPE = re.compile(r"""["'][\w.\[\], |]*["']""")
_GENERIC_TYPE = re.compile(
    r"(\w+\.)?(Optional|Union|Type|Callable|List|Dict|Set|Tuple|Iterable|Iterator|Sequence|Mapping)"
)


class StringReference(NamedTuple):
    """A string literal that holds the name of something in the code, as in `getattr(x, "size")`.

    `kind` is "member" for an attribute, and "variable" for a variable, function or class. The kind "exempt" means that
    the string must not be renamed.
    """

    string: Node
    kind: Literal["variable", "member", "exempt"]
    receiver: Node | None = None  # for a member: the object that has it, if the code says


def references_in_assignment(target: str, value: Node) -> list[StringReference]:
    """Return the strings that refer to names in the assignment `target = value`.

    These are the items of `__all__`, `__slots__` and `__match_args__`, and the `"T"` of calls like `T = TypeVar("T")`.
    """
    if target == "__all__":
        return [StringReference(string, "variable") for string in _identifier_strings(value)]
    if target in ("__slots__", "__match_args__"):
        return [StringReference(string, "member") for string in _identifier_strings(value)]
    if value.type == "call" and _SELF_NAMING_CALL.search(text(value)[:40]):
        arguments = value.named_children[-1].named_children
        if arguments and _content(arguments[0]) == target:
            return [StringReference(arguments[0], "variable")]
    return []


def references_in_call(callee: str, arguments: Sequence[Node]) -> list[StringReference]:
    """Return the strings among a call's arguments that refer to names, such as the `"size"` of `getattr(x, "size")`.

    `callee` is the last name of the function that is called, such as `parametrize` for `pytest.mark.parametrize`.
    """
    if not arguments:
        return []
    first = arguments[0]
    if callee in _ATTRIBUTE_FUNCTIONS and len(arguments) > 1 and _content(arguments[1]).isidentifier():
        return [StringReference(arguments[1], "member", receiver=first)]
    if callee in ("attrgetter", "methodcaller") and _DOTTED_NAME.fullmatch(_content(first)):
        return [StringReference(first, "member")]
    if callee == "parametrize":
        # A test's parameters keep their names, unless they are fixtures.
        if _content(first):
            return [StringReference(first, "exempt")]
        return [StringReference(string, "exempt") for string in _identifier_strings(first)]
    if callee == "cast" and _content(first):
        return [StringReference(first, "variable")]
    if callee == "TypeVar":
        # The last child of `bound="Order"` is the string.
        values = [argument.named_children[-1] for argument in arguments[1:] if argument.named_children]
        return [StringReference(value, "variable") for value in values if _content(value)]
    return []


def is_annotation(string: Node) -> bool:
    """Return whether a string literal is a quoted type, as in `x: "Order"` or `Optional["Order"]`."""
    if not _QUOTED_TYPE.fullmatch(text(string)) or not _content(string):
        return False
    is_in_type = False
    node = string.parent
    while node and node.type in _ANNOTATION_NODES:
        if node.type == "type":
            is_in_type = True
        elif node.type in ("subscript", "generic_type"):
            generic = text(node.named_children[0])
            if generic.endswith(("Literal", "Annotated")):
                return False
            if _GENERIC_TYPE.fullmatch(generic):
                is_in_type = True
        node = node.parent
    return is_in_type


def dotted_names_in(string: Node) -> Iterator[DottedName]:
    """Yield each name or dotted name inside a string literal, as a list of identifiers with their offsets in the file.

    `"list[shop.Order]"` gives `[list]` and then `[shop, Order]`.
    """
    content = string.named_children[1]
    # Latin-1 has one character for each byte, so offsets in the text are offsets in the file.
    for match in _DOTTED_NAME.finditer((content.text or b"").decode("latin-1")):
        start = content.start_byte + match.start()
        yield [Identifier(start + name.start(), name[0]) for name in re.finditer(r"\w+", match[0])]


def _content(node: Node) -> str:
    """Return the text between the quotes of a plain string literal, or an empty string for any other node."""
    if node.type == "string" and node.named_child_count == 3 and node.named_children[1].type == "string_content":
        return text(node.named_children[1])
    return ""


def _identifier_strings(node: Node) -> Iterator[Node]:
    """Yield the string literals in `node` whose text is a valid identifier.

    It looks inside lists, tuples, sets and sums, so `["a", "b c"] + ["d"]` gives `"a"` and `"d"`.
    """
    if node.type in _COLLECTION_NODES:
        for child in node.named_children:
            yield from _identifier_strings(child)
    elif _content(node).isidentifier():
        yield node
