"""Collects the names found on a walk through a Python file's syntax tree, and works out what each refers to."""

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
    """One place where a name such as `a` or `a.b.c` is read or assigned, kept until its definition can be looked up."""

    scope: LexicalScope
    names: DottedName
    is_binding: bool


class OutlineBuilder:
    """Builds a FileOutline (the names that a Python file defines and uses) during a walk through its syntax tree.

    The builder holds the nodes still to visit, and the outline so far. The walk collects names without looking them up,
    because a definition may come after its use. `finish` then works out what each name refers to.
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
        """Queue a function for `finish` to call, after the whole file has been read and `resolve` can be used."""
        self._deferred.append(step)

    def dotted_name(self, node: Node) -> DottedName:
        """Return the identifiers of an expression such as `a.b.c`."""
        names, _ = read_dotted_name(node, self.source)
        return names

    def add_use(self, names: DottedName, scope: LexicalScope) -> None:
        """Record that a dotted name such as `a.b.c` is read in `scope`, so that `finish` can look up its definition."""
        self._uses.append(_NameUse(scope, names, False))

    def bind(self, target: Node | None, scope: LexicalScope, binding: NameBinding) -> None:
        """Record the names that `target` defines in `scope`. `binding` says what kind of definition it is.

        `target` is the left side of an assignment, or the name of a function, class or parameter. A target such as `a,
        (b, c)` defines each of its names, and `self.size` defines an attribute. None is ignored.
        """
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
        """Record an assignment to an attribute.

        `self.size = ...` adds `size` to the members of the enclosing class. `other.size = ...` adds it to the outline's
        `assigned_attributes`, because the class of `other` is not known.
        """
        names = self.dotted_name(target)
        if scope.enclosing_class and len(names) == 2 and names[0].name in _SELF_NAMES:
            scope.enclosing_class.members.add(names[-1].name)
        else:
            self.outline.assigned_attributes.add(names[-1].name)

    def finish(self, module: LexicalScope) -> FileOutline:
        """Work out what each name collected from the file refers to, run the deferred steps, and return the outline.

        `module` is the file's top-level scope. Call this after every node has been visited.
        """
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
        """Return what the last name of an expression such as `a.b.c` refers to.

        Call this only after the whole file has been read, when every definition is known.
        """
        return self.resolve(self.dotted_name(node), scope)[-1]

    def resolve(self, names: DottedName, scope: LexicalScope, is_binding: bool = False) -> list[NameReference]:
        """Return what each identifier of a dotted name such as `a.b.c` refers to, when it is used in `scope`.

        `is_binding` means that the name is being defined there, rather than read. Call this only after the whole file
        has been read, when every definition is known.
        """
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
        """Classify the bare `name` as a local variable, a parameter, a global or the like.

        `home` is the scope that defines the name. `path` is the name's full dotted form, if it is a global or an
        import.

        The call also notes in the outline if the name's spelling may matter at run time. That is so in a function that
        calls `locals()`, and for some functions and classes that a test defines.
        """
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
