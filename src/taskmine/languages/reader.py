"""The default reader of source code, for languages that taskmine has no parser for.

It uses regular expressions that match the syntax which most languages share.
"""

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
    """Finds tests and definitions in source files without running the code.

    A language can override any method. The defaults still give valid tasks, but a task's prompt then says less about
    the functions and classes that the tests use.
    """

    def is_test_module(self, path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
        """Return whether a test runner would collect tests from the file at `path`. The default is always False.

        `in_test_folder` means that the path is already known to be test code, perhaps only a helper. `tree()` returns
        all the repository's files. That call is slow, so make it only if the path is not enough to decide.
        """
        return False

    def test_name(self, test: str) -> str:
        """Return the name of the function behind a test id: `a.py::test_x[1]` gives `test_x`.

        All the cases of a parametrised test have the same name.
        """
        return test.partition("::")[2].partition("[")[0]

    def definitions(self, file: File) -> dict[str, Definition]:
        """Return a dict that maps the name of each function in a test file to its position and text.

        The names have the form that `test_name` returns. The default finds no functions.
        """
        return {}

    def count_tests(self, file: File) -> int:
        """Estimate how many tests a file holds, from its text alone."""
        return 1 + file.read().count(b"\n") // _LINES_PER_TEST

    def without_tests(self, file: File, names: Collection[str]) -> File:
        """Return a copy of a test file with the functions in `names` removed. The default removes nothing.

        `names` are keys of the dict that `definitions` returns.
        """
        return file

    def module_name(self, path: str, roots: Sequence[str]) -> str:
        """Return the name by which other code imports a file. `roots` are the folders on the import path."""
        return path.rpartition(".")[0]

    def read_code(self, path: str, file: File) -> ParsedCode | None:
        """Parse a source file, and return what it defines and which names and strings it uses.

        Return None if the suffix of `path` is not that of a code file.
        """
        return _read_line_by_line(file) if _CODE_FILE.fullmatch(path) else None


def _declared_symbol(declaration: re.Match[str], after_name: str) -> Symbol:
    """Return a `Symbol` for the class, constant or function that a line of code declares.

    `declaration` is the result of matching the regular expression `_DECLARATION` on the line. `after_name` is the rest
    of the line after the declared name.
    """
    if declaration["class"]:
        return Symbol("class")
    signature = re.match(r"(<.*?>)?\(.*\)[^{=;]*", after_name)
    return Symbol("value" if declaration["value"] else "function", signature[0].strip() if signature else "")


@lru_cache(maxsize=32)
def _read_line_by_line(file: File) -> ParsedCode:
    """Parse a source file approximately, by matching regular expressions against each line."""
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
