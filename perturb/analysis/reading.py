"""Reading a Python file into its outline."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from tree_sitter import Node

from taskmine.core.tree import File
from taskmine.languages.python.syntax import parse, text
from taskmine.perturb.analysis import strings
from taskmine.perturb.analysis.scopes import (
    HERE,
    Binding,
    Class,
    FromImport,
    Function,
    Outline,
    Passed,
    Reference,
    Scope,
    Text,
)
from taskmine.tasks.twins.text import is_distinctive

Chain = list[tuple[int, str]]  # `a.b.c`, with each name's offset; an empty first name is some other expression
_SOMETHING = (0, "")
_PATTERNS = {"pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern", "dictionary_splat_pattern"}
_PATTERNS |= {"as_pattern_target", "tuple", "list", "parenthesized_expression", "list_splat", "splat_pattern"}


@lru_cache(maxsize=2048)
def outline(file: File, is_test: bool) -> Outline:
    return _Reader(file.read(), is_test).read()


class _Reader:
    """Names are only noted on the walk, since a binding may come after its use."""

    def __init__(self, source: bytes, is_test: bool) -> None:
        self._source, self._is_test, self._found = source, is_test, Outline()
        self._todo: list[tuple[Node, Scope]] = []
        self._chains: list[tuple[Scope, Chain, bool]] = []  # and whether it is being bound
        self._later: list[Callable[[], None]] = []
        self._claimed: set[int] = set()  # strings that turned out to be references

    def read(self) -> Outline:
        module, todo, found = Scope("module"), self._todo, self._found
        todo.append((parse(self._source), module))
        while todo:
            node, scope = todo.pop()
            if handler := _HANDLERS.get(node.type):
                handler(self, node, scope)
            else:
                self._visit(node.named_children, scope)
        for scope, chain, binds in self._chains:
            if binds and chain[0][1] in scope.outer:
                scope.home(chain[0][1], None).bind(chain[0][1], Binding("variable"))
        for scope, chain, binds in self._chains:
            references = self._references(scope, chain, binds)
            for (start, name), reference in zip(chain, references, strict=True):
                if name:
                    found.sites[reference].append(start)
            if not binds and references[-1].path:
                found.values.add(references[-1])
        for step in self._later:
            step()
        found.bindings = module.bound
        return found

    def _references(self, scope: Scope, chain: Chain, binds: bool = False) -> list[Reference]:
        start, name = chain[0]
        path: tuple[str, ...] = ()
        home = scope.home(name, None if binds else start)
        bindings = home.bound.get(name, ())
        roles = {binding.role for binding in bindings}
        if not name:
            first = Reference("kept", name)
        elif not home.parent:
            first = Reference("path", name, path := (HERE, name))
        elif roles & {"import", "alias"}:
            path = next(binding.path for binding in bindings if binding.path)
            first = Reference("path", name, path) if "import" in roles else Reference("kept", name)
        elif home.kind == "class":
            first = Reference("member", name)
        else:
            if home.reflective:
                self._found.shown.add(name)
            visible = self._is_test and roles & {"function", "class"}  # tests often expect their own names in output
            first = Reference("kept" if visible else "local", name)
            if visible and is_distinctive(name):
                self._found.data.add(name)
            if roles & {"fixture", "parameter"}:
                first = Reference("fixture" if "fixture" in roles else "keyword", name, function=home.name)
        references = [first]
        for at, (_, attribute) in enumerate(chain[1:]):
            if path:
                references.append(Reference("path", attribute, path := (*path, attribute)))
            else:
                references.append(Reference("own" if name in ("self", "cls") and not at else "attribute", attribute))
        return references

    def _visit(self, nodes: Iterable[Node | None], scope: Scope) -> None:
        self._todo += [(node, scope) for node in nodes if node]

    def _name(self, node: Node) -> tuple[int, str]:
        return node.start_byte, self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _chain(self, node: Node) -> tuple[Chain, Node | None]:
        """And the expression that it hangs from, if that is not a name."""
        chain = []
        while node.type == "attribute" and node.named_child_count > 1:
            children = node.named_children
            chain.append(self._name(children[-1]))
            node = children[0]
        is_name = node.type == "identifier"
        return [self._name(node) if is_name else _SOMETHING, *reversed(chain)], None if is_name else node

    def _use(self, node: Node, scope: Scope, plain_call: bool = False) -> None:
        chain, rest = self._chain(node)
        if not plain_call:
            self._found.handed_on.add(chain[-1][1])
        self._chains.append((scope, chain, False))
        if rest and (rest != node or node.type != "attribute"):
            self._todo.append((rest, scope))

    def _resolve(self, node: Node, scope: Scope, into: list[Reference]) -> None:
        while node.type in ("call", "subscript"):
            node = node.named_children[0]
        self._later.append(lambda: into.append(self._references(scope, self._chain(node)[0])[-1]))

    def _bind(self, node: Node | None, scope: Scope, binding: Binding) -> None:
        if not node:
            return
        if node.type == "identifier":
            start, name = self._name(node)
            scope.bind(name, binding)
            self._chains.append((scope, [(start, name)], True))
            if scope.kind == "class" and scope.owner:
                scope.owner.members.add(name)
                if binding.role == "variable":
                    scope.owner.fields.add(name)
        elif node.type in _PATTERNS:
            for child in node.named_children:
                self._bind(child, scope, binding)
        else:
            if node.type == "attribute":
                chain = self._chain(node)[0]
                if scope.owner and chain[0][1] in ("self", "cls") and len(chain) == 2:
                    scope.owner.members.add(chain[-1][1])
                else:
                    self._found.stored.add(chain[-1][1])
            self._todo.append((node, scope))

    def _assignment(self, node: Node, scope: Scope) -> None:
        target, *rest = node.named_children
        home = scope
        while node.type == "named_expression" and home.kind == "comprehension" and home.parent:
            home = home.parent
        since = target.end_byte if node.type.startswith("for") else node.end_byte
        self._bind(target, home, Binding("variable", since))
        if rest and target.type == "identifier":
            self._claim(strings.assigned(text(target), rest[-1]), scope)
        self._visit(rest, scope)

    def _target(self, node: Node, scope: Scope) -> None:
        self._bind(node, scope, Binding("variable", node.end_byte))

    def _declaration(self, node: Node, scope: Scope) -> None:
        scope.outer.update((text(name), node.type.partition("_")[0]) for name in node.named_children)
        self._visit(node.named_children, scope)

    def _comprehension(self, node: Node, scope: Scope) -> None:
        inner, children = Scope("comprehension", scope), node.named_children
        first = next((child for child in children if child.type == "for_in_clause"), None)
        if first:  # its iterable is evaluated outside
            self._bind(first.named_children[0], inner, Binding("variable"))
            self._visit(first.named_children[1:], scope)
        self._visit((child for child in children if child != first), inner)

    def _definition(self, outer: Node, scope: Scope) -> None:
        node = outer.child_by_field_name("definition") or outer
        decorators = [child.named_children[0] for child in outer.named_children if child.type == "decorator"]
        self._visit(decorators, scope)
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        is_class = node.type == "class_definition"
        self._bind(name, scope, Binding("class" if is_class else "function", node.end_byte))
        if body and (doc := strings.docstring(body)):
            self._docstring(doc, text(name))
        if is_class:
            owner = Class(text(name), scope.kind == "class")
            self._found.classes.append(owner)
            inner = Scope("class", scope, owner)
            if bases := node.child_by_field_name("superclasses"):
                self._arguments(bases, scope, None)
                for base in (base for base in bases.named_children if base.type not in ("keyword_argument", "comment")):
                    self._resolve(base, scope, owner.bases)
        else:
            inner = Scope("function", scope, name=text(name))
            self._function(node, text(name), decorators, scope, inner)
        self._visit(map(node.child_by_field_name, ("return_type", "type_parameters")), scope)
        self._visit([body], inner)

    def _function(self, node: Node, name: str, decorators: list[Node], scope: Scope, inner: Scope) -> None:
        function = Function(name, scope.owner if scope.kind == "class" else None)
        is_fixture = any(re.match(r"[\w.]*fixture\b", text(decorator)) for decorator in decorators)
        injected = is_fixture or (self._is_test and name.startswith(("test", "pytest_")))
        if is_fixture:
            self._found.fixtures.add(name)
        parameters = node.child_by_field_name("parameters")
        for parameter in parameters.named_children if parameters else ():
            target, *rest = [parameter] if "parameter" not in parameter.type else parameter.named_children
            self._visit(rest, scope)
            if target.type == "identifier":
                function.parameters.append(text(target))
                self._bind(target, inner, Binding("fixture" if injected else "parameter"))
            elif target.type in _PATTERNS:
                self._bind(target, inner, Binding("variable"))
        if any(not re.fullmatch(r"\w+method|(\w+\.)?(overload|override|final)", text(node)) for node in decorators):
            self._found.handed_on.add(name)
        if not injected:
            self._found.functions.append(function)
            for decorator in (decorator for decorator in decorators if decorator.type != "identifier"):
                self._resolve(decorator, scope, function.registrars)

    def _call(self, node: Node, scope: Scope) -> None:
        callee, *_, arguments = node.named_children
        self._use(callee, scope, all(argument.type != "dictionary_splat" for argument in arguments.named_children))
        if arguments.type != "argument_list":
            self._todo.append((arguments, scope))
            return
        name, given = self._chain(callee)[0][-1][1], arguments.named_children
        if name in ("locals", "eval", "exec") or (name == "vars" and not given):
            scope.reflective = True
        self._claim(strings.in_call(name, given), scope)
        self._found.shown.update(strings.declared_fields(name, given))
        self._arguments(arguments, scope, given[0] if name in ("partial", "partialmethod") and given else callee)

    def _arguments(self, arguments: Node, scope: Scope, callee: Node | None) -> None:
        keywords = []
        for argument in arguments.named_children:
            if argument.type == "keyword_argument":
                keywords.append(self._name(argument.named_children[0]))
                self._visit(argument.named_children[1:], scope)
            else:
                self._todo.append((argument, scope))

        def note() -> None:
            reference = self._references(scope, self._chain(callee)[0])[-1] if callee else None
            self._found.passed += [Passed(start, name, reference, scope.owner) for start, name in keywords]

        if keywords:
            self._later.append(note)

    def _import(self, node: Node, scope: Scope) -> None:
        base: tuple[str, ...] = ()
        if module := node.child_by_field_name("module_name"):
            dots, rest = re.findall(r"^(\.*)(.*)", "".join(text(module).split()))[0]
            base = tuple(filter(None, [dots, *rest.split(".")]))
            self._found.from_imports.append(FromImport(module.start_byte, module.end_byte, base))
        if any(child.type == "wildcard_import" for child in node.named_children):
            self._found.stars.append(base)
        self._visit((child for child in node.named_children if child.type == "comment"), scope)
        for item in node.children_by_field_name("name"):
            alias, path = item.child_by_field_name("alias"), base
            names = [self._name(part) for part in (item.child_by_field_name("name") or item).named_children]
            for start, name in names:
                self._found.sites[Reference("path", name, path := (*path, name))].append(start)
            if alias:
                self._bind(alias, scope, Binding("import" if text(alias) == path[-1] else "alias", 0, path))
            elif names:
                scope.bind(names[0][1], Binding("import", 0, (*base, names[0][1])))

    def _pattern(self, node: Node, scope: Scope) -> None:
        """The parts of a `case`."""
        for at, child in enumerate(node.named_children):
            if child.type == "identifier" and node.type == "keyword_pattern" and not at:
                self._chains.append((scope, [_SOMETHING, self._name(child)], False))
            elif child.type == "dotted_name" and (child.named_child_count > 1 or node.type == "class_pattern"):
                self._chains.append((scope, [self._name(part) for part in child.named_children], False))
            elif child.type in ("dotted_name", "identifier"):
                self._bind((child.named_children or [child])[0], scope, Binding("variable"))
            elif child.type == "as_pattern":
                self._pattern(child, scope)
            else:
                self._todo.append((child, scope))

    def _claim(self, claims: Iterable[strings.Claim], scope: Scope) -> None:
        for string, kind, receiver in claims:
            self._claimed.add(string.start_byte)
            for chain in strings.chains(string) if kind != "inert" else ():
                if kind == "member":
                    owner = self._chain(receiver)[0] if receiver else [_SOMETHING]
                    self._later.append(lambda owner=owner, chain=chain: self._note_member(scope, owner, chain))  # type: ignore[misc]
                    if not receiver and scope.kind == "class" and scope.owner:
                        scope.owner.members.add(chain[0][1])
                else:
                    self._chains.append((scope, chain, False))

    def _note_member(self, scope: Scope, owner: Chain, chain: Chain) -> None:
        for (start, _), reference in zip(chain, self._references(scope, owner + chain)[len(owner) :], strict=True):
            self._found.sites[reference].append(start)

    def _docstring(self, node: Node, function: str = "") -> None:
        self._claimed.add(node.start_byte)
        start, end = node.children[0].end_byte, node.children[-1].start_byte
        self._found.texts.append(Text(start, end, "string" if self._is_test else "prose", function))

    def _module(self, node: Node, scope: Scope) -> None:
        if doc := strings.docstring(node):
            self._docstring(doc)
        self._visit(node.named_children, scope)

    def _string(self, node: Node, scope: Scope) -> None:
        if node.start_byte in self._claimed:
            return
        if strings.is_annotation(node):
            self._claim([(node, "variable", None)], scope)
            return
        for part in node.named_children:
            if part.type == "string_content":
                self._found.texts.append(Text(part.start_byte, part.end_byte, "string"))
            elif part.type == "interpolation":
                self._visit(part.named_children, scope)
                if any(child.type == "=" for child in part.children):
                    self._found.shown.update(re.findall(r"\w+", text(part)))
        self._found.data.add(strings.template(node))

    def _comment(self, node: Node, scope: Scope) -> None:
        if not re.match(r"#(!|.*coding[:=]|\s*(type: *ignore|noqa|pragma|pylint|fmt|ruff|mypy))", text(node)):
            self._found.texts.append(Text(node.start_byte + 1, node.end_byte, "prose"))


_HANDLERS: dict[str, Callable[[_Reader, Node, Scope], None]] = {
    kind: handler
    for kinds, handler in {
        "identifier attribute": _Reader._use,
        "assignment augmented_assignment named_expression for_statement for_in_clause": _Reader._assignment,
        "as_pattern_target splat_pattern": _Reader._target,
        "global_statement nonlocal_statement": _Reader._declaration,
        "list_comprehension set_comprehension dictionary_comprehension generator_expression": _Reader._comprehension,
        "decorated_definition function_definition class_definition lambda": _Reader._definition,
        "call": _Reader._call,
        "import_statement import_from_statement": _Reader._import,
        "future_import_statement": lambda *_: None,
        "case_pattern class_pattern keyword_pattern union_pattern dict_pattern": _Reader._pattern,
        "module": _Reader._module,
        "string": _Reader._string,
        "comment": _Reader._comment,
    }.items()
    for kind in kinds.split()
}
