"""Records the names, calls and comprehensions of a Python file in its outline (the summary of its names)."""

import re
from functools import partial

from tree_sitter import Node

from taskmine.languages.syntax import text
from taskmine.perturb.outline.builder import OutlineBuilder
from taskmine.perturb.outline.dotted_names import Identifier, read_dotted_name, read_identifier
from taskmine.perturb.outline.records import KeywordArgument, NameBinding
from taskmine.perturb.outline.scopes import LexicalScope
from taskmine.perturb.outline.string_references import references_in_call
from taskmine.perturb.outline.texts import add_string_references

# Functions whose second argument declares members in a string, as in `namedtuple("Point", "x y")`.
_CLASS_FACTORIES = ("namedtuple", "Enum", "IntEnum", "Flag")


def read_name(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    """Record in `builder` that a name such as `f` or `a.b.f` is used as a value, rather than called.

    `f` is also added to the outline's `indirect_callees`, because any code that gets the value may call `f`.
    """
    builder.outline.indirect_callees.add(_add_use(builder, node, scope))


def _add_use(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> str:
    """Record in `builder` that an expression such as `a.b.c` is read, and return its last name (`c`).

    An expression with no last name, such as `f()`, gives an empty string. In `f().b`, the `f()` is queued to be
    visited.
    """
    names, root = read_dotted_name(node, builder.source)
    builder.add_use(names, scope)
    # An attribute with a syntax error is its own root, and visiting it again would never end.
    if root and (root != node or node.type != "attribute"):
        builder.unvisited.append((root, scope))
    return names[-1].name


def read_call(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    """Record a call in `builder`: the function called, the keyword arguments, and any names passed as strings.

    An example of a name passed as a string is the `size` of `getattr(x, "size")`. A call of `locals`, `eval` or the
    like also marks `scope` as one whose variables can be looked up by name.
    """
    callee, *_, argument_list = node.named_children
    arguments = argument_list.named_children
    name = _add_use(builder, callee, scope)
    if any(argument.type == "dictionary_splat" for argument in arguments):
        builder.outline.indirect_callees.add(name)
    if argument_list.type != "argument_list":
        # The only argument is a generator expression.
        builder.visit([argument_list], scope)
        return

    if name in ("locals", "eval", "exec") or (name == "vars" and not arguments):
        scope.uses_reflection = True
    add_string_references(builder, references_in_call(name, arguments), scope)
    if name in _CLASS_FACTORIES and len(arguments) > 1:
        builder.outline.reflected_names.update(re.findall(r"\w+", text(arguments[1])))
    if name in ("partial", "partialmethod") and arguments:
        # The keywords are meant for the function that is wrapped.
        callee = arguments[0]
    read_arguments(builder, arguments, scope, callee)


def read_arguments(builder: OutlineBuilder, arguments: list[Node], scope: LexicalScope, callee: Node | None) -> None:
    """Record a call's keyword arguments in `builder`, and queue the values of all its arguments to be visited.

    `callee` is the expression that is called. It is None if the arguments are those of a `class Name(...)` statement.
    """
    keywords = []
    for argument in arguments:
        if argument.type == "keyword_argument":
            keyword, *value = argument.named_children
            keywords.append(read_identifier(keyword, builder.source))
            builder.visit(value, scope)
        else:
            builder.unvisited.append((argument, scope))
    if keywords:
        builder.defer(partial(_add_keywords, builder, keywords, callee, scope))


def _add_keywords(
    builder: OutlineBuilder, keywords: list[Identifier], callee: Node | None, scope: LexicalScope
) -> None:
    """Add one call's `keywords` to the outline's `keyword_arguments`.

    `callee` is the expression that is called, or None in a `class Name(...)` statement. The whole file must have been
    read first, so that `callee` can be looked up.
    """
    reference = builder.resolve_expression(callee, scope) if callee else None
    for keyword in keywords:
        argument = KeywordArgument(keyword.start, keyword.name, reference, scope.enclosing_class)
        builder.outline.keyword_arguments.append(argument)


def read_comprehension(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    """Queue the parts of a comprehension to be visited in a new scope, and define its first loop variable there.

    The first iterable is visited in the enclosing `scope` instead, because that is where Python evaluates it.
    """
    inner = LexicalScope("comprehension", scope)
    children = node.named_children
    first_loop = next((child for child in children if child.type == "for_in_clause"), None)
    if first_loop:
        target, *iterable = first_loop.named_children
        builder.bind(target, inner, NameBinding("variable"))
        builder.visit(iterable, scope)
    builder.visit([child for child in children if child != first_loop], inner)
