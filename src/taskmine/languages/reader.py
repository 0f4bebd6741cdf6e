"""The default way to read code, for a language with no grammar here. It goes by shapes that most languages share."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from taskmine.core.tree import File, Tree
from taskmine.languages.parsed import FORMATTED, PLACEHOLDER, Definition, ParsedCode, Symbol, Token

_CODE_FILE = re.compile(r".*\.(rs|java|kts?|scala|groovy|cs|fs|swift|dart|rb|php|p[lm]|t|lua|exs?|jl|zig|[ch](pp)?|cc)")
# `#` starts a comment unless it is a Rust attribute or a C directive.
_COMMENT = re.compile(r"//|/?\*|#(?!\[|define|include|if|else|endif)|--\s")
# Matches `pub fn name`, `class Name`, `const NAME`, and a method that has no keyword, as in `static int name(`.
_DECLARATION = re.compile(
    r"(?:[\w()]+ +)*?(?:(?:fn|def|defp|sub|fun|func|function) +(?:self\.|\w+[.:])?(?P<function>\w+)|"
    r"(?:class|struct|enum|trait|interface|record|module) +(?P<class>\w+)|"
    r"(?:const|val|#define) +(?P<value>\w+)\b(?! +\w+ *\())|"
    r"(?!(?:return|new|else|throw|await|if|while|for|match)\b)(?:[\w<>\[\],.?:]+[ *&]+)+(?P<method>\w+)\([^;=]*$"
)
# A single quote after a word, `&` or `<` is a Rust lifetime and starts no string.
_STRING = re.compile(r""""((?:\\.|[^"\\])*)"|(?<![\w&<])'((?:\\.|[^'\\])*)'""")
_MAX_LINE_LENGTH = 400  # A longer line is data.
_LINES_PER_TEST = 20


class CodeReader:
    """Finds tests and definitions in source files without running them.

    A language overrides whatever it can do better. With these defaults tasks are still valid, but their draft prompts
    say less about the interface that the tests expect.
    """

    def is_test_module(self, path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
        """Return whether a runner would collect tests from a file. `tree` is costly, so call it only if needed."""
        return False

    def test_name(self, test: str) -> str:
        """Return the name of the function behind a test id, which all the cases of a parametrised test share."""
        return test.partition("::")[2].partition("[")[0]

    def definitions(self, file: File) -> dict[str, Definition]:
        """Return the functions of a test file, keyed by the name that `test_name` gives for their tests."""
        return {}

    def count_tests(self, file: File) -> int:
        """Estimate how many tests a file holds, from its text alone."""
        return 1 + file.read().count(b"\n") // _LINES_PER_TEST

    def without_tests(self, file: File, names: Collection[str]) -> File:
        """Return a test file with the named functions cut out. The names are keys of `definitions`."""
        return file

    def module_name(self, path: str, roots: Sequence[str]) -> str:
        """Return the name by which other code imports a file. `roots` are the folders on the import path."""
        return path.rpartition(".")[0]

    def read_code(self, path: str, file: File) -> ParsedCode | None:
        """Return what a file defines and uses, or None if it is not code."""
        return _read_line_by_line(file) if _CODE_FILE.fullmatch(path) else None


def _declared_symbol(declaration: re.Match[str], after_name: str) -> Symbol:
    """Describe what a match of `_DECLARATION` declares, taking a function's signature from the rest of its line."""
    if declaration["class"]:
        return Symbol("class")
    signature = re.match(r"(<.*?>)?\(.*\)[^{=;]*", after_name)
    return Symbol("value" if declaration["value"] else "function", signature[0].strip() if signature else "")


@lru_cache(maxsize=32)
def _read_line_by_line(file: File) -> ParsedCode:
    """Collect the declarations, names, strings and statements of a file, by regular expressions on each line."""
    parsed = ParsedCode(symbols={}, tokens=[], statements=[])
    for row, line in enumerate(map(str.strip, file.text().split("\n"))):
        if not line or _COMMENT.match(line) or len(line) > _MAX_LINE_LENGTH:
            continue
        for text in map("".join, _STRING.findall(line)):
            parsed.tokens.append(Token(row, "string", FORMATTED.sub(PLACEHOLDER, text), written=text))
        without_strings = _STRING.sub('""', line)
        for name in re.findall(r"[^\W\d]\w*", without_strings):
            parsed.tokens.append(Token(row, "member", name))
        declaration = _DECLARATION.match(without_strings)
        if declaration:
            name = declaration[declaration.lastgroup or 0]
            parsed.symbols.setdefault(name, _declared_symbol(declaration, line.partition(name)[2]))
        if not declaration or declaration["value"]:
            parsed.statements.append(line)
    return parsed
