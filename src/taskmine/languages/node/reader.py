"""Reading JavaScript and TypeScript files without running them."""

import re
from collections.abc import Callable, Collection, Sequence

from taskmine.core.tree import File, Tree
from taskmine.languages.node import outline, runners, testcode
from taskmine.languages.parsed import Definition, ParsedCode
from taskmine.languages.reader import CodeReader


class NodeReader(CodeReader):
    """Finds tests and definitions in JavaScript and TypeScript files, using tree-sitter.

    Tests there are anonymous functions, so each is identified by its title: `adds` in `it("adds", ...)`.
    """

    def is_test_module(self, path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
        return runners.is_test_module(path, in_test_folder, tree)

    def test_name(self, test: str) -> str:
        return test.partition("::")[2]

    def definitions(self, file: File) -> dict[str, Definition]:
        return testcode.definitions(file)

    def count_tests(self, file: File) -> int:
        return max(1, len(re.findall(rb"(?m)^\s*(?:it|test)\b", file.read())))

    def without_tests(self, file: File, names: Collection[str]) -> File:
        return testcode.without_tests(file, names)

    def module_name(self, path: str, roots: Sequence[str]) -> str:
        return outline.import_path(path)

    def read_code(self, path: str, file: File) -> ParsedCode:
        return outline.read(file)
