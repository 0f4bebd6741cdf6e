"""Records a Python file's assignments, imports, `global` and `nonlocal` statements, and `case` patterns."""

from tree_sitter import Node

from taskmine.languages.syntax import text
from taskmine.perturb.outline.builder import OutlineBuilder
from taskmine.perturb.outline.dotted_names import OTHER_EXPRESSION, read_identifier
from taskmine.perturb.outline.records import FromImport, NameBinding, NamePath, NameReference
from taskmine.perturb.outline.scopes import LexicalScope
from taskmine.perturb.outline.string_references import references_in_assignment
from taskmine.perturb.outline.texts import add_string_references


def read_assignment(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    """Record the names that an assignment, a `:=` or a `for` loop defines, and queue its other parts to be visited.

    Strings in the value that refer to names, as in `__all__ = ["load"]`, are recorded in `builder` too.
    """
    target, *rest = node.named_children
    home = scope
    if node.type == "named_expression":
        # Inside a comprehension, `:=` binds in the scope around it.
        while home.kind == "comprehension" and home.parent:
            home = home.parent
    # A loop's variable is bound in its body, but an assignment's only once its value is known.
    since = target.end_byte if node.type.startswith("for") else node.end_byte
    builder.bind(target, home, NameBinding("variable", since))
    if rest and target.type == "identifier":
        add_string_references(builder, references_in_assignment(text(target), rest[-1]), scope)
    builder.visit(rest, scope)


def read_target(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    """Record that `scope` defines the variable in `with ... as name`, `except ... as name` or a pattern's `*name`."""
    builder.bind(node, scope, NameBinding("variable", node.end_byte))


def read_declaration(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    """Add the names in a `global` or `nonlocal` statement to `scope.declarations`, and queue them to be visited."""
    keyword = node.type.removesuffix("_statement")
    for name in node.named_children:
        scope.declarations[text(name)] = keyword
    builder.visit(node.named_children, scope)


def read_import(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    """Record in `builder` what an `import` or `from ... import` statement imports, and define its names in `scope`."""
    base: NamePath = ()
    module = node.child_by_field_name("module_name")
    if module:
        base = _module_path(text(module))
        builder.outline.from_imports.append(FromImport(module.start_byte, module.end_byte, base))
    if any(child.type == "wildcard_import" for child in node.named_children):
        builder.outline.star_imports.append(base)
    builder.visit([child for child in node.named_children if child.type == "comment"], scope)
    for item in node.children_by_field_name("name"):
        _read_imported_item(builder, item, base, scope)


def _module_path(module: str) -> NamePath:
    """Split the module of a `from` import at its dots, keeping leading dots together: `..a.b` gives `..`, `a`, `b`."""
    module = "".join(module.split())
    names = module.lstrip(".")
    dots = module.removesuffix(names)
    return tuple(part for part in (dots, *names.split(".")) if part)


def _read_imported_item(builder: OutlineBuilder, item: Node, base: NamePath, scope: LexicalScope) -> None:
    """Record one item of an import statement, such as `a.b` or `a.b as c`, and define its name in `scope`.

    `base` is the module after `from`, split at its dots. It is empty for a plain `import`.
    """
    dotted_name = item.child_by_field_name("name") or item
    identifiers = [read_identifier(part, builder.source) for part in dotted_name.named_children]
    path = base
    for identifier in identifiers:
        path = (*path, identifier.name)
        builder.outline.references[NameReference("path", identifier.name, path)].append(identifier.start)

    alias = item.child_by_field_name("alias")
    if alias:
        # `import a as a` only marks a re-export, and both names must change together.
        builder.bind(alias, scope, NameBinding("import" if text(alias) == path[-1] else "alias", path=path))
    elif identifiers:
        name = identifiers[0].name
        scope.bind(name, NameBinding("import", path=(*base, name)))


def read_case_pattern(builder: OutlineBuilder, node: Node, scope: LexicalScope) -> None:
    """Record in `builder` the names that a `case` pattern uses, and define the variables that it captures.

    `case Point(x=n)` uses the class `Point` and the attribute `x`, and defines `n` in `scope`.
    """
    for index, child in enumerate(node.named_children):
        if child.type == "identifier" and node.type == "keyword_pattern" and index == 0:
            # The `x` of `case Point(x=0)` is an attribute.
            builder.add_use([OTHER_EXPRESSION, read_identifier(child, builder.source)], scope)
        elif child.type == "dotted_name" and (child.named_child_count > 1 or node.type == "class_pattern"):
            builder.add_use([read_identifier(part, builder.source) for part in child.named_children], scope)
        elif child.type in ("dotted_name", "identifier"):
            captured = child.named_children[0] if child.named_children else child
            builder.bind(captured, scope, NameBinding("variable"))
        elif child.type == "as_pattern":
            read_case_pattern(builder, child, scope)
        else:
            builder.visit([child], scope)
