"""Reading code without running it. Each function picks the right language's reader by the file's name."""

import re
from collections.abc import Callable, Collection, Sequence

from taskmine.core.tree import File, Tree
from taskmine.languages.parsed import Definition, ParsedCode
from taskmine.languages.reader import CodeReader
from taskmine.languages.registry import LANGUAGES, language_of
from taskmine.languages.run_records import file_of

_ANY_LANGUAGE = CodeReader()


def _reader(path: str) -> CodeReader:
    name = language_of(path)
    return LANGUAGES[name].reader if name else _ANY_LANGUAGE


def is_test_module(path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
    """Return whether a runner would collect tests from a file. `tree` is called only if the path cannot tell."""
    return _reader(path).is_test_module(path, in_test_folder, tree)


def definitions(path: str, file: File) -> dict[str, Definition]:
    """Return the functions of a test file, keyed by the name that `test_name` gives for their tests."""
    return _reader(path).definitions(file)


def test_name(test: str) -> str:
    """Return the name of the function behind a test id: `a.py::test_x[1]` gives `test_x`."""
    return _reader(file_of(test)).test_name(test)


def definition_key(test: str, file: File) -> str | None:
    """Return the key in `definitions` of the function that a test comes from, or None if the file does not hold it."""
    name = test_name(test)
    known = definitions(file_of(test), file)
    if name in known:
        return name
    for key, definition in known.items():
        if definition.names and re.fullmatch(definition.names, name):
            return key
    return None


def count_tests(path: str, file: File) -> int:
    """Estimate how many tests a file holds, from its text alone."""
    return _reader(path).count_tests(file)


def without_tests(path: str, file: File, names: Collection[str]) -> File:
    """Return a test file with the named functions cut out. The names are keys of `definitions`."""
    return _reader(path).without_tests(file, names)


def read_code(path: str, file: File | None) -> ParsedCode | None:
    """Return what a file defines and uses, or None if it is not code. A missing file reads as an empty one."""
    return _reader(path).read_code(path, file or File.of(b""))


def module_name(path: str, roots: Sequence[str]) -> str:
    """Return the name by which other code imports a file. `roots` are the folders on the import path."""
    return _reader(path).module_name(path, roots)
