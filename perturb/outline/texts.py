"""Records the strings, docstrings and comments of a Python file in its outline (the summary of its names)."""

import re
from collections.abc import Iterable
from functools import partial

from tree_sitter import Node

from taskmine.languages.syntax import text
from taskmine.perturb.outline.builder import OutlineBuilder
from taskmine.perturb.outline.dotted_names import OTHER_EXPRESSION, DottedName
from taskmine.perturb.outline.records import TextSpan
from taskmine.perturb.outline.scopes import LexicalScope
from taskmine.perturb.outline.string_references import StringReference, dotted_names_in, is_annotation

# A comment that a tool reads: `#!/bin/sh`, `# coding: latin-1`, `# type: ignore`, or an instruction to a linter.
_TOOL_COMMENT = re.compile(r"#(!|.*coding[:=]|\s*(type: *ignore|noqa|pragma|pylint|fmt|ruff|mypy))")
# The beginning or the end of a name, such as `visit_` or `_handler`.
_AFFIX = re.compile(r"\w+_|_\w+")


def read_comment(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    """Record a comment's position in `builder`, so that the names which it mentions can be renamed.

    A comment that a tool reads, such as a shebang or an instruction to a linter, is skipped.
    """
    if not _TOOL_COMMENT.match(text(node)):
        builder.outline.texts.append(TextSpan(node.start_byte + 1, node.end_byte, "prose"))


def read_docstring(builder: OutlineBuilder, body: Node, definition_name: str = "") -> None:
    """Record in `builder` the position of the docstring at the top of `body`, if there is one.

    `body` is the body of a module, class or function. `definition_name` is the name of that class or function, and is
    empty for a module.
    """
    first = next((child for child in body.named_children if child.type != "comment"), None)
    if not first or first.type != "expression_statement":
        return
    string = first.named_children[0]
    if string.type != "string" or "f" in text(string.children[0]).lower():
        return
    builder.handled_strings.add(string.start_byte)
    start = string.children[0].end_byte
    end = string.children[-1].start_byte
    # A test may expect a docstring that it defines to appear in some output, so there it is renamed as a string is.
    builder.outline.texts.append(TextSpan(start, end, "string" if builder.is_test else "prose", definition_name))


def read_string(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    """Record a string literal in `builder`. Docstrings and other strings that were already handled are skipped.

    A quoted type such as `x: "Order"` counts as a use of `Order`. Any other string is recorded as data. The expressions
    in an f-string are queued to be visited.
    """
    if node.start_byte in builder.handled_strings:
        return
    if is_annotation(node):
        add_string_references(builder, [StringReference(node, "variable")], scope)
        return
    for part in node.named_children:
        if part.type == "string_content":
            builder.outline.texts.append(TextSpan(part.start_byte, part.end_byte, "string"))
        elif part.type == "interpolation":
            builder.visit(part.named_children, scope)
            # `f"{size=}"` prints the name as well as the value.
            if any(child.type == "=" for child in part.children):
                builder.outline.reflected_names.update(re.findall(r"\w+", text(part)))
    builder.outline.data_strings.add(_with_placeholders(node))


def _with_placeholders(string: Node) -> str:
    """Return a string literal's text, with `{}` for each part that is computed.

    `f"visit_{kind}"`, `"visit_" + kind` and `name.startswith("visit_")` all give `visit_{}`.
    """
    value = "".join(text(part) if part.type == "string_content" else "{}" for part in string.named_children[1:-1])
    if not _AFFIX.fullmatch(value) or not _is_used_as_affix(string):
        return value
    if value.endswith("_"):
        return value + "{}"
    return "{}" + value


def _is_used_as_affix(string: Node) -> bool:
    """Return whether a string literal may be used as the prefix or suffix of a longer string.

    That is so if it is an operand, as in `"visit_" + kind`, or is passed to a method such as `startswith` or
    `removesuffix`.
    """
    parent = string.parent
    if not parent:
        return False
    if parent.type == "argument_list" and parent.parent:
        callee = text(parent.parent.named_children[0])
        return callee.endswith(("swith", "fix"))
    return parent.type == "binary_operator"


def add_string_references(builder: OutlineBuilder, references: Iterable[StringReference], scope: LexicalScope) -> None:
    """Record the names inside strings such as `"size"` in `getattr(x, "size")`, so that they are renamed with the code.

    The call also tells `read_string` to skip each string. If a reference's kind is "exempt", its names are not
    recorded, so the string stays unchanged.
    """
    for reference in references:
        builder.handled_strings.add(reference.string.start_byte)
        if reference.kind == "exempt":
            continue
        for names in dotted_names_in(reference.string):
            if reference.kind == "variable":
                builder.add_use(names, scope)
            else:
                _add_member(builder, reference.receiver, names, scope)


def _add_member(builder: OutlineBuilder, receiver: Node | None, names: DottedName, scope: LexicalScope) -> None:
    """Record that a string refers to the attributes `names` of the object `receiver`.

    In `getattr(x, "size")`, the receiver is `x`. In `__slots__ = ["size"]`, the receiver is None, and `size` also
    becomes a member of the class that is being defined.
    """
    if receiver:
        receiver_names = builder.dotted_name(receiver)
    else:
        receiver_names = [OTHER_EXPRESSION]
        # In a class's body, such a string declares a member, as those of `__slots__` do.
        if scope.class_being_defined:
            scope.class_being_defined.members.add(names[0].name)
    builder.defer(partial(_resolve_member, builder, receiver_names, names, scope))


def _resolve_member(builder: OutlineBuilder, receiver: DottedName, names: DottedName, scope: LexicalScope) -> None:
    """Record attribute names from a string as ordinary attributes of `receiver`.

    For example, `getattr(x, "size")` is recorded in `builder` like `x.size`.
    """
    references = builder.resolve(receiver + names, scope)[len(receiver) :]
    for identifier, reference in zip(names, references, strict=True):
        builder.outline.references[reference].append(identifier.start)
