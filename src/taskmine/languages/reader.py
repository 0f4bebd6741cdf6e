"""Reading a language that we have no grammar for, by the shapes that most of them share."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from taskmine.core.tree import File, Tree
from taskmine.languages.parsed import FORMATTED, PLACEHOLDER, Definition, ParsedCode, Symbol, Token

_CODE = re.compile(r".*\.(rs|java|kts?|scala|groovy|cs|fs|swift|dart|rb|php|p[lm]|t|lua|exs?|jl|zig|[ch](pp)?|cc)")
_COMMENT = re.compile(r"//|/?\*|#(?!\[|define|include|if|else|endif)|--\s")
_DECLARATION = re.compile(
    r"(?:[\w()]+ +)*?(?:(?:fn|def|defp|sub|fun|func|function) +(?:self\.|\w+[.:])?(?P<function>\w+)|"
    r"(?:class|struct|enum|trait|interface|record|module) +(?P<class>\w+)|"
    r"(?:const|val|#define) +(?P<value>\w+)\b(?! +\w+ *\())|"
    r"(?!(?:return|new|else|throw|await|if|while|for|match)\b)(?:[\w<>\[\],.?:]+[ *&]+)+(?P<method>\w+)\([^;=]*$"
)
_STRING = re.compile(r""""((?:\\.|[^"\\])*)"|(?<![\w&<])'((?:\\.|[^'\\])*)'""")
_MAX_LINE = 400  # longer ones are data
_LINES_A_TEST = 20


def is_test_module(path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
    return False


def definitions(file: File) -> dict[str, Definition]:
    return {}


def test_name(test: str) -> str:
    return test.partition("::")[2].partition("[")[0]


def count_tests(file: File) -> int:
    return 1 + file.read().count(b"\n") // _LINES_A_TEST


def without_tests(file: File, names: Collection[str]) -> File:
    return file


def module_name(path: str, roots: Sequence[str]) -> str:
    return path.rpartition(".")[0]


@lru_cache(maxsize=32)
def _read(file: File) -> ParsedCode:
    reading = ParsedCode({}, [], [])
    for row, line in enumerate(map(str.strip, file.text().split("\n"))):
        if not line or _COMMENT.match(line) or len(line) > _MAX_LINE:
            continue
        for text in map("".join, _STRING.findall(line)):
            reading.tokens.append(Token(row, "string", FORMATTED.sub(PLACEHOLDER, text), written=text))
        bare = _STRING.sub('""', line)
        reading.tokens.extend(Token(row, "member", name) for name in re.findall(r"[^\W\d]\w*", bare))
        found = _DECLARATION.match(bare)
        if found and (name := found[found.lastgroup or 0]):
            signature = re.match(r"(<.*?>)?\(.*\)[^{=;]*|", line.partition(name)[2])
            shown = signature[0].strip() if signature else ""
            symbol = Symbol("class") if found["class"] else Symbol("value" if found["value"] else "function", shown)
            reading.symbols.setdefault(name, symbol)
        if not found or found["value"]:
            reading.statements.append(line)
    return reading


def read_code(path: str, file: File | None) -> ParsedCode | None:
    return _read(file or File.of(b"")) if _CODE.fullmatch(path) else None
