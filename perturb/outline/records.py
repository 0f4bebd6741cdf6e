"""Defines the records that describe the names in one Python file.

The records use no facts from other files. Every position is a byte offset in the file.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# A dotted name, split at its dots. It starts with a top-level module, as in `("os", "path")`, with the dots of a
# relative import, as in `("..", "orders")`, or with THIS_MODULE.
NamePath = tuple[str, ...]
# Starts the path of a name that is looked up in the file's own module. No identifier can be spelt like this.
THIS_MODULE = "="

ReferenceKind = Literal[
    "local",  # a function's variable
    "keyword",  # a function's parameter
    "fixture",  # a parameter that pytest fills by its name
    "member",  # a name bound in a class's body
    "self_attribute",  # an attribute of `self` or `cls`
    "attribute",  # an attribute of any other object
    "path",  # a name reached from an import, or from the top level of the module
    "exempt",  # a name that is never renamed, such as an import's alias inside a function
]


class NameReference(NamedTuple):
    """What an identifier refers to, judged from its own file alone."""

    kind: ReferenceKind
    name: str
    path: NamePath = ()  # for the kind "path": the dotted name that ends in `name`
    function: str = ""  # for a parameter: the name of its function


class NameBinding(NamedTuple):
    """One place that defines a name, such as an assignment, an import or a `def`."""

    role: Literal["variable", "function", "class", "parameter", "fixture", "import", "alias"]
    since: int = 0  # the position from which the name is bound
    path: NamePath = ()  # for an import or an import's alias: what is imported


class TextSpan(NamedTuple):
    """The byte range of a string's contents, a comment or a docstring in a Python file.

    `kind` says whether the text is renamed by the rules for strings or by the rules for prose. Comments and docstrings
    count as prose, except that a docstring in a test file counts as a string.
    """

    start: int
    end: int
    kind: Literal["string", "prose"]
    documents: str = ""  # for a docstring: the name of its function or class


class FromImport(NamedTuple):
    """The `MODULE` of a `from MODULE import ...` statement: its byte range in the file, and its dotted parts."""

    start: int
    end: int
    path: NamePath


@dataclass(eq=False)
class ClassOutline:
    """One class definition: its bases and the names of its members."""

    name: str
    is_nested: bool  # whether it is defined in another class's body, as Django's `Meta` is
    bases: list[NameReference] = field(default_factory=list)
    fields: set[str] = field(default_factory=set)  # the variables assigned in its body
    members: set[str] = field(default_factory=set)  # its fields, its methods, and what they assign to `self`


@dataclass
class FunctionOutline:
    """One function or method definition: its name, its class, its parameters and some of its decorators.

    The decorators kept are those that may register the function with a framework, such as `@app.route("/")`.
    """

    name: str
    owner: ClassOutline | None  # None unless it is a method
    parameters: list[str] = field(default_factory=list)
    # Its decorators that are more than a bare name, such as `@app.route("/")`.
    registering_decorators: list[NameReference] = field(default_factory=list)


class KeywordArgument(NamedTuple):
    """One `name=value` argument in a call, or in a statement such as `class A(metaclass=M)`."""

    start: int
    name: str
    callee: NameReference | None  # None among a class's bases
    enclosing_class: ClassOutline | None


@dataclass
class FileOutline:
    """The names that one Python file defines and uses, and its strings and comments, as needed to rename them."""

    # The positions of the identifiers, by what they refer to.
    references: defaultdict[NameReference, list[int]] = field(default_factory=lambda: defaultdict(list))
    # The references that end a dotted name, and so are used as values: `os.path` in `f(os.path)`, but not `os`.
    values: set[NameReference] = field(default_factory=set)
    # Names that are passed around, decorated or called with `**`. They may get keywords that no call spells out.
    indirect_callees: set[str] = field(default_factory=set)
    # The names bound at the top level of the module.
    bindings: dict[str, list[NameBinding]] = field(default_factory=dict)
    star_imports: list[NamePath] = field(default_factory=list)
    from_imports: list[FromImport] = field(default_factory=list)
    classes: list[ClassOutline] = field(default_factory=list)
    # Every function but tests, fixtures and pytest's hooks.
    functions: list[FunctionOutline] = field(default_factory=list)
    fixtures: set[str] = field(default_factory=set)
    # The attributes that are assigned on objects other than `self` and `cls`.
    assigned_attributes: set[str] = field(default_factory=set)
    keyword_arguments: list[KeywordArgument] = field(default_factory=list)
    texts: list[TextSpan] = field(default_factory=list)
    # The strings that are data rather than references to names. `{}` stands for a computed part.
    data_strings: set[str] = field(default_factory=set)
    # The names that the code prints or looks up as text, as with `f"{size=}"` or `locals()`.
    reflected_names: set[str] = field(default_factory=set)
