"""What an ecosystem can tell about a file of code without running it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

PLACEHOLDER = "{}"  # stands for a formatted value in a string


@dataclass(frozen=True)
class Symbol:
    """Something that a module defines or imports."""

    kind: Literal["function", "class", "attribute", "value", "import"]
    signature: str = ""
    parameters: tuple[str, ...] = ()
    doc: str = ""


class Token(NamedTuple):
    line: int  # from 0
    kind: Literal["member", "keyword", "called", "defined", "string", "patched"]
    text: str
    owner: str = ""  # for a member: the name before its dot, or the last part of the module that it is imported from
    written: str = ""  # for a string: its text with the formatted values as the code spells them


@dataclass(frozen=True)
class Reading:
    symbols: dict[str, Symbol]  # by dotted name within the module
    tokens: list[Token]
    statements: list[str]  # the lines that do something: no comments, documentation, imports or signatures
