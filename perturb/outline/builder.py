"""Collects the names met on a walk through a Python file's syntax tree, and resolves them once the walk is over."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tree_sitter import Node

from taskmine.perturb.outline.dotted_names import DottedName, read_dotted_name, read_identifier
from taskmine.perturb.outline.records import FileOutline, NameBinding, NamePath, NameReference
from taskmine.perturb.outline.scopes import LexicalScope
from taskmine.tasks.twins.patterns import looks_like_identifier

# The types of node that wrap the targets of an assignment, as in `a, (b, *c) = ...`, or a `*args` parameter.
UNPACKING_NODES = {
    "as_pattern_target",
    "dictionary_splat_pattern",
    "list",
    "list_pattern",
    "list_splat",
    "list_splat_pattern",
    "parenthesized_expression",
    "pattern_list",
    "splat_pattern",
    "tuple",
    "tuple_pattern",
}
_SELF_NAMES = ("self", "cls")


@dataclass(slots=True)
class _NameUse:
    """A dotted name that is read or bound in some scope, and is yet to be resolved."""

    scope: LexicalScope
    names: DottedName
    is_binding: bool


class OutlineBuilder:
    """The state of a walk through one Python file: the nodes still to visit, and the outline so far.

    Names are only noted during the walk, because a binding may come after its use. `finish` resolves them.
    """

    def __init__(self, source: bytes, is_test: bool) -> None:
        self.source = source
        self.is_test = is_test
        self.outline = FileOutline()
        self.unvisited: list[tuple[Node, LexicalScope]] = []
        # The positions of the strings that are docstrings or refer to names, and so are not data.
        self.handled_strings: set[int] = set()
        self._uses: list[_NameUse] = []
        self._deferred: list[Callable[[], None]] = []

    def visit(self, nodes: Iterable[Node | None], scope: LexicalScope) -> None:
        """Queue nodes to be visited in a scope, skipping any that is None."""
        self.unvisited += [(node, scope) for node in nodes if node]

    def defer(self, step: Callable[[], None]) -> None:
        """Queue a step to run after the walk, when every binding is known and `resolve` can be called."""
        self._deferred.append(step)

    def dotted_name(self, node: Node) -> DottedName:
        """Return the identifiers of an expression such as `a.b.c`."""
        names, _ = read_dotted_name(node, self.source)
        return names

    def add_use(self, names: DottedName, scope: LexicalScope) -> None:
        """Note that a dotted name is read in a scope."""
        self._uses.append(_NameUse(scope, names, False))

    def bind(self, target: Node | None, scope: LexicalScope, binding: NameBinding) -> None:
        """Note the names and attributes that the target of an assignment, a definition or a parameter binds."""
        if not target:
            return
        if target.type == "identifier":
            self._bind_identifier(target, scope, binding)
        elif target.type in UNPACKING_NODES:
            for child in target.named_children:
                self.bind(child, scope, binding)
        else:
            if target.type == "attribute":
                self._bind_attribute(target, scope)
            self.unvisited.append((target, scope))

    def _bind_identifier(self, target: Node, scope: LexicalScope, binding: NameBinding) -> None:
        identifier = read_identifier(target, self.source)
        scope.bind(identifier.name, binding)
        self._uses.append(_NameUse(scope, [identifier], True))
        owner = scope.class_being_defined
        if owner:
            owner.members.add(identifier.name)
            if binding.role == "variable":
                owner.fields.add(identifier.name)

    def _bind_attribute(self, target: Node, scope: LexicalScope) -> None:
        """Note `self.size = ...` as a member of the enclosing class, and `other.size = ...` as a member of no class."""
        names = self.dotted_name(target)
        if scope.enclosing_class and len(names) == 2 and names[0].name in _SELF_NAMES:
            scope.enclosing_class.members.add(names[-1].name)
        else:
            self.outline.assigned_attributes.add(names[-1].name)

    def finish(self, module: LexicalScope) -> FileOutline:
        """Resolve every name that was noted, and return the complete outline."""
        for use in self._uses:
            name = use.names[0].name
            # An assignment under `global` or `nonlocal` defines the name in the outer scope.
            if use.is_binding and name in use.scope.declarations:
                use.scope.defining_scope(name, None).bind(name, NameBinding("variable"))
        for use in self._uses:
            references = self.resolve(use.names, use.scope, use.is_binding)
            for identifier, reference in zip(use.names, references, strict=True):
                if identifier.name:
                    self.outline.references[reference].append(identifier.start)
            if not use.is_binding and references[-1].path:
                self.outline.values.add(references[-1])
        for step in self._deferred:
            step()
        self.outline.bindings = module.bindings
        return self.outline

    def resolve_expression(self, node: Node, scope: LexicalScope) -> NameReference:
        """Return what the last name of an expression such as `a.b.c` refers to. Call this only after the walk."""
        return self.resolve(self.dotted_name(node), scope)[-1]

    def resolve(self, names: DottedName, scope: LexicalScope, is_binding: bool = False) -> list[NameReference]:
        """Return what each identifier of a dotted name refers to. Call this only after the walk."""
        first = names[0]
        path: NamePath = ()
        if first.name:
            home = scope.defining_scope(first.name, None if is_binding else first.start)
            path = home.path_of(first.name)
            references = [self._resolve_variable(first.name, home, path)]
        else:
            references = [NameReference("exempt", "")]

        for attribute in names[1:]:
            if path:
                path = (*path, attribute.name)
                references.append(NameReference("path", attribute.name, path))
            elif first.name in _SELF_NAMES and len(references) == 1:
                references.append(NameReference("self_attribute", attribute.name))
            else:
                references.append(NameReference("attribute", attribute.name))
        return references

    def _resolve_variable(self, name: str, home: LexicalScope, path: NamePath) -> NameReference:
        """Return what a name that follows no dot refers to, given the scope that defines it."""
        if not home.parent:
            return NameReference("path", name, path)
        roles = {binding.role for binding in home.bindings.get(name, ())}
        if "import" in roles:
            return NameReference("path", name, path)
        if "alias" in roles:
            return NameReference("exempt", name)
        if home.kind == "class":
            return NameReference("member", name)

        if home.uses_reflection:
            self.outline.reflected_names.add(name)
        # A test often expects the name of a function or class that it defines to appear in some output.
        may_be_printed = self.is_test and ("function" in roles or "class" in roles)
        if may_be_printed and looks_like_identifier(name):
            self.outline.data_strings.add(name)
        if "fixture" in roles:
            return NameReference("fixture", name, function=home.function_name)
        if "parameter" in roles:
            return NameReference("keyword", name, function=home.function_name)
        return NameReference("exempt" if may_be_printed else "local", name)
