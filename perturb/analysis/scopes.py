"""What one Python file defines and refers to, as far as the file alone can tell."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

HERE = "="  # starts a path that is looked up in the file's own module


class Reference(NamedTuple):
    """`path` leads to it from an import or from HERE; a relative one starts with its dots."""

    kind: Literal["local", "keyword", "member", "fixture", "kept", "path", "own", "attribute"]
    name: str
    path: tuple[str, ...] = ()
    function: str = ""  # for a parameter


class Text(NamedTuple):
    start: int
    end: int
    kind: Literal["string", "prose"]
    function: str = ""  # for a docstring


class FromImport(NamedTuple):
    start: int
    end: int
    path: tuple[str, ...]


@dataclass
class Class:
    name: str
    nested: bool
    bases: list[Reference] = field(default_factory=list)
    fields: set[str] = field(default_factory=set)  # assigned in its body
    members: set[str] = field(default_factory=set)


@dataclass
class Function:
    name: str
    owner: Class | None
    parameters: list[str] = field(default_factory=list)
    registrars: list[Reference] = field(default_factory=list)  # decorators that are more than a bare name


class Passed(NamedTuple):
    """A keyword argument."""

    start: int
    name: str
    callee: Reference | None
    owner: Class | None


class Binding(NamedTuple):
    role: Literal["variable", "function", "class", "parameter", "fixture", "import", "alias"]
    since: int = 0
    path: tuple[str, ...] = ()


@dataclass
class Outline:
    sites: defaultdict[Reference, list[int]] = field(default_factory=lambda: defaultdict(list))
    values: set[Reference] = field(default_factory=set)  # paths that are handed on whole
    handed_on: set[str] = field(default_factory=set)  # callables that may get keywords which no call here spells
    bindings: dict[str, list[Binding]] = field(default_factory=dict)  # of the module
    stars: list[tuple[str, ...]] = field(default_factory=list)
    from_imports: list[FromImport] = field(default_factory=list)
    classes: list[Class] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    fixtures: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)  # attributes that it assigns
    passed: list[Passed] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    data: set[str] = field(default_factory=set)  # strings that are not references; `{}` stands for a computed part
    shown: set[str] = field(default_factory=set)  # names that the code prints or looks up as text


class Scope:
    def __init__(self, kind: str, parent: "Scope | None" = None, owner: Class | None = None, name: str = "") -> None:
        self.kind, self.parent, self.name = kind, parent, name
        self.owner: Class | None = owner or (parent.owner if parent else None)
        self.module: Scope = parent.module if parent else self
        self.bound: dict[str, list[Binding]] = {}
        self.outer: dict[str, str] = {}  # `global` or `nonlocal`, by name
        self.reflective = False

    def bind(self, name: str, binding: Binding) -> None:
        self.bound.setdefault(name, []).append(binding)

    def home(self, name: str, position: int | None) -> "Scope":
        """Where a name that is used here is bound. A class body sees only what it has bound so far."""
        scope = self
        while scope.parent:
            if scope.outer.get(name) == "global":
                return self.module
            if name in scope.bound and name not in scope.outer:
                if scope.kind != "class":
                    break
                if scope is self and (position is None or min(b.since for b in scope.bound[name]) <= position):
                    break
            scope = scope.parent
        return scope
