"""What an ecosystem can tell about a file of code without running it."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

PLACEHOLDER = "{}"  # stands for a formatted value in a string
FORMATTED = re.compile(r"\{[\w.\[\]]*(![rsa])?(:[^{}]*)?\}|%(\(\w+\))?[-#0 +]?\d*(\.\d+)?[srdf]")


@dataclass(frozen=True)
class Symbol:
    """Something that a module defines or imports."""

    kind: Literal["function", "class", "type", "attribute", "value", "import"]
    signature: str = ""
    parameters: tuple[str, ...] = ()
    doc: str = ""
    types: str = ""  # what a caller must match, in a language that compiles no other call


@dataclass(frozen=True)
class Definition:
    """A function in a test file."""

    start: int  # byte offsets of its whole lines, decorators included
    end: int
    text: bytes
    body: bytes
    excused: bool  # marked as skipped or as expected to fail
    is_test: bool = True
    names: str | None = None  # a pattern for the names of its tests, where they are only made as it runs


def bare(code: bytes) -> bytes:
    """Layout is no change: a formatter's run over a test file does not make its tests new."""
    return re.sub(rb"[,;](?=[)\]}])", b"", b"".join(code.split()).replace(b"'", b'"'))


class Token(NamedTuple):
    line: int  # from 0
    kind: Literal["member", "keyword", "called", "defined", "string", "patched"]
    text: str
    owner: str = ""  # for a member: the name before its dot, or the last part of the module that it is imported from
    written: str = ""  # for a string: its text with the formatted values as the code spells them


@dataclass(frozen=True)
class ParsedCode:
    symbols: dict[str, Symbol]  # by dotted name within the module
    tokens: list[Token]
    statements: list[str]  # the lines that do something: no comments, documentation, imports or signatures
