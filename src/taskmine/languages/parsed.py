"""The data classes that describe a parsed source file. They are the same for every language."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

PLACEHOLDER = "{}"  # In a string token, this stands for a value that is filled in at run time.
# Matches a field of a format string, such as `{name!r:>5}` or `%(name)s`.
FORMATTED = re.compile(r"\{[\w.\[\]]*(![rsa])?(:[^{}]*)?\}|%(\(\w+\))?[-#0 +]?\d*(\.\d+)?[srdf]")


@dataclass(frozen=True)
class Symbol:
    """A function, class or value that a module defines or imports."""

    kind: Literal["function", "class", "type", "attribute", "value", "import"]
    signature: str = ""
    parameters: tuple[str, ...] = ()
    doc: str = ""
    types: str = ""  # The parameter and result types, in a language where a call with other types does not compile.


@dataclass(frozen=True)
class Definition:
    """The position and text of one function in a test file.

    `text` is the whole function, and `body` is only its body. Both have their formatting removed, so that a function
    that was merely reformatted still compares equal.
    """

    start: int  # The byte offset of its first line, decorators included.
    end: int  # The byte offset after its last line.
    text: bytes
    body: bytes
    excused: bool  # It is marked as skipped or as expected to fail.
    is_test: bool = True
    names: str | None = None  # A regular expression for its tests' names, if those are made at run time.


class Token(NamedTuple):
    """One occurrence of a name or a string literal in a source file."""

    line: int  # Counted from 0.
    kind: Literal["member", "keyword", "called", "defined", "string", "patched"]
    text: str
    owner: str = ""  # For a member: the name before its dot, or the last part of the module that it is imported from.
    written: str = ""  # For a string: its text as in the source, with no `PLACEHOLDER` put in.


@dataclass(frozen=True)
class ParsedCode:
    """The definitions, names, strings and executable lines of one source file."""

    symbols: dict[str, Symbol]  # Keyed by dotted name within the module.
    tokens: list[Token]
    statements: list[str]  # Its lines without comments, documentation, imports and signatures.
