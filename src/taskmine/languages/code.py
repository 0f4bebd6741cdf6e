"""Functions that find the tests and definitions in a source file without running it.

Each function picks the reader for the right language from the file's suffix.
"""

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
    """Return whether a test runner would collect tests from the file at `path`.

    `in_test_folder` means that the path is already known to be test code, perhaps only a helper. `tree()` returns all
    the repository's files, and is called only if the path is not enough to decide.
    """
    return _reader(path).is_test_module(path, in_test_folder, tree)


def definitions(path: str, file: File) -> dict[str, Definition]:
    """Return a dict that maps the name of each function in a test file to its position and text.

    The names have the form that `test_name` returns.
    """
    return _reader(path).definitions(file)


def test_name(test: str) -> str:
    """Return the name of the function behind a test id: `a.py::test_x[1]` gives `test_x`."""
    return _reader(file_of(test)).test_name(test)


def definition_key(test: str, file: File) -> str | None:
    """Return the key under which `definitions` lists the test with the id `test`, or None if `file` lacks the test.

    The key is usually `test_name(test)`. For a test that is named at run time, the key is the name's template: the
    JavaScript test `adds 2` may have the key `adds %s`.
    """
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
    """Return a copy of a test file without the functions in `names`. Use the names that `definitions` returns."""
    return _reader(path).without_tests(file, names)


def read_code(path: str, file: File | None) -> ParsedCode | None:
    """Parse a source file, and return what it defines and which names and strings it uses.

    Return None if `path` is not a code file. If `file` is None, it is read as an empty file.
    """
    return _reader(path).read_code(path, file or File.of(b""))


def module_name(path: str, roots: Sequence[str]) -> str:
    """Return the name by which other code imports a file. `roots` are the folders on the import path."""
    return _reader(path).module_name(path, roots)
