"""Reading Python files without running them."""

import re
from collections.abc import Callable, Collection, Sequence

from taskmine.core.tree import File, Tree, is_within
from taskmine.languages.parsed import Definition, ParsedCode
from taskmine.languages.python import outline, testcode
from taskmine.languages.reader import CodeReader


class PythonReader(CodeReader):
    """Finds the tests and definitions in Python files, without running them.

    It parses with tree-sitter, so it can read code for any Python version without an interpreter of that version.
    """

    def is_test_module(self, path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
        return testcode.is_test_module(path, in_test_folder, tree)

    def definitions(self, file: File) -> dict[str, Definition]:
        return testcode.definitions(file)

    def count_tests(self, file: File) -> int:
        return max(1, file.read().count(b"def test"))

    def without_tests(self, file: File, names: Collection[str]) -> File:
        return testcode.without_tests(file, names)

    def module_name(self, path: str, roots: Sequence[str]) -> str:
        """Return a file's dotted import name: `src/calc/add.py` gives `calc.add` if `src` is in `roots`.

        `roots` are the folders on the import path. If several of them hold the file, the deepest is used.
        """
        root = max((root for root in roots if root != "." and is_within(path, root)), key=len, default="")
        return re.sub(r"(/__init__)?\.pyi?$", "", path.removeprefix(f"{root}/")).replace("/", ".")

    def read_code(self, path: str, file: File) -> ParsedCode:
        return outline.read(file)
