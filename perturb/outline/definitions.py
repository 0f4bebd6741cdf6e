"""Records the classes, functions and lambdas of a Python file in its outline (the summary of its names)."""

import re

from tree_sitter import Node

from taskmine.languages.syntax import text
from taskmine.perturb.outline.builder import UNPACKING_NODES, OutlineBuilder
from taskmine.perturb.outline.expressions import read_arguments
from taskmine.perturb.outline.records import ClassOutline, FunctionOutline, NameBinding, NameReference
from taskmine.perturb.outline.scopes import LexicalScope
from taskmine.perturb.outline.texts import read_docstring

# `@fixture`, `@pytest.fixture(scope="module")` and the like.
_FIXTURE_DECORATOR = re.compile(r"[\w.]*fixture\b")
# Decorators that do not change how a function is called, such as `@classmethod` and `@typing.overload`.
_TRANSPARENT_DECORATOR = re.compile(r"\w+method|(\w+\.)?(overload|override|final)")


def read_definition(builder: OutlineBuilder, outer: Node, scope: LexicalScope) -> None:
    """Record a class, function or lambda in `builder`, and queue its body to be visited in a new scope.

    `outer` is the definition's node, including any decorators. Its name is recorded as defined in `scope`.
    """
    node = outer.child_by_field_name("definition") or outer
    decorators = [child.named_children[0] for child in outer.named_children if child.type == "decorator"]
    builder.visit(decorators, scope)

    name = node.child_by_field_name("name")
    body = node.child_by_field_name("body")
    is_class = node.type == "class_definition"
    builder.bind(name, scope, NameBinding("class" if is_class else "function", node.end_byte))
    if body:
        read_docstring(builder, body, text(name))
    if is_class:
        inner = _read_class(builder, node, text(name), scope)
    else:
        inner = _read_function(builder, node, text(name), decorators, scope)
    builder.visit([node.child_by_field_name("return_type"), node.child_by_field_name("type_parameters")], scope)
    builder.visit([body], inner)


def _read_class(builder: OutlineBuilder, node: Node, name: str, scope: LexicalScope) -> LexicalScope:
    """Record a class and its base classes in `builder`, and return a new scope for its body."""
    definition = ClassOutline(name, is_nested=scope.kind == "class")
    builder.outline.classes.append(definition)
    bases = node.child_by_field_name("superclasses")
    if bases:
        read_arguments(builder, bases.named_children, scope, callee=None)
        for base in bases.named_children:
            if base.type not in ("keyword_argument", "comment"):
                _append_when_resolved(builder, base, scope, definition.bases)
    return LexicalScope("class", scope, enclosing_class=definition)


def _read_function(
    builder: OutlineBuilder, node: Node, name: str, decorators: list[Node], scope: LexicalScope
) -> LexicalScope:
    """Record a function's parameters and decorators in `builder`, and return a new scope for its body.

    Tests, fixtures and pytest's hooks are left out of `builder.outline.functions`. Each of their parameters is taken to
    name a fixture, because pytest supplies the arguments.
    """
    is_fixture = any(_FIXTURE_DECORATOR.match(text(decorator)) for decorator in decorators)
    if is_fixture:
        builder.outline.fixtures.add(name)
    if not all(_TRANSPARENT_DECORATOR.fullmatch(text(decorator)) for decorator in decorators):
        builder.outline.indirect_callees.add(name)

    inner = LexicalScope("function", scope, function_name=name)
    is_called_by_pytest = is_fixture or (builder.is_test and name.startswith(("test", "pytest_")))
    binding = NameBinding("fixture" if is_called_by_pytest else "parameter")
    parameters = _read_parameters(builder, node, binding, scope, inner)
    if is_called_by_pytest:
        return inner

    function = FunctionOutline(name, scope.class_being_defined, parameters)
    builder.outline.functions.append(function)
    for decorator in decorators:
        if decorator.type != "identifier":
            _append_when_resolved(builder, decorator, scope, function.registering_decorators)
    return inner


def _read_parameters(
    builder: OutlineBuilder, function: Node, binding: NameBinding, outer: LexicalScope, inner: LexicalScope
) -> list[str]:
    """Define a function's parameters in its own scope, `inner`, and return their names.

    `*args` and `**kwargs` are defined but not returned. Annotations and defaults are visited in the enclosing scope,
    `outer`. `binding` says whether the parameters are pytest fixtures.
    """
    parameters = function.child_by_field_name("parameters")
    if not parameters:
        return []
    names = []
    for parameter in parameters.named_children:
        target = parameter
        if "parameter" in parameter.type:
            # Python evaluates an annotation and a default value outside the function.
            target, *annotation_and_default = parameter.named_children
            builder.visit(annotation_and_default, outer)
        if target.type == "identifier":
            names.append(text(target))
            builder.bind(target, inner, binding)
        elif target.type in UNPACKING_NODES:
            builder.bind(target, inner, NameBinding("variable"))
    return names


def _append_when_resolved(
    builder: OutlineBuilder, node: Node, scope: LexicalScope, references: list[NameReference]
) -> None:
    """Queue a step that looks up `node`, a base class or decorator, and appends the result to `references`.

    The step runs once the whole file has been read. Arguments and subscripts are dropped, so `Generic[T]` refers to
    `Generic`, and `app.route("/")` refers to `route`.
    """
    while node.type in ("call", "subscript"):
        node = node.named_children[0]
    builder.defer(lambda: references.append(builder.resolve_expression(node, scope)))
