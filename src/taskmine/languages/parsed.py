"""The records in which every language describes a file of code that it has read."""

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
    """A function in a test file: where it is, and its text with the layout taken out so that versions compare."""

    start: int  # The byte offset of its first line, decorators included.
    end: int  # The byte offset after its last line.
    text: bytes
    body: bytes
    excused: bool  # It is marked as skipped or as expected to fail.
    is_test: bool = True
    names: str | None = None  # A pattern for the names of its tests, where those are only made as it runs.


class Token(NamedTuple):
    """One use of a name or a string in a file."""

    line: int  # Counted from 0.
    kind: Literal["member", "keyword", "called", "defined", "string", "patched"]
    text: str
    owner: str = ""  # For a member: the name before its dot, or the last part of the module that it is imported from.
    written: str = ""  # For a string: its text with the formatted values as the code spells them.


@dataclass(frozen=True)
class ParsedCode:
    """What one file of code defines, which names and strings it uses, and which of its lines do something."""

    symbols: dict[str, Symbol]  # Keyed by dotted name within the module.
    tokens: list[Token]
    statements: list[str]  # Its lines without comments, documentation, imports and signatures.
