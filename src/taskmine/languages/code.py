"""Reading code without running it. A file's name says which language reads it."""

import re
from collections.abc import Callable, Collection, Sequence
from importlib import import_module
from typing import cast

from taskmine.core.tree import File, Tree
from taskmine.languages import reader as unparsed
from taskmine.languages.parsed import Definition, ParsedCode
from taskmine.languages.registry import Reader, language_of
from taskmine.languages.running import file_of


def _reader(path: str) -> Reader:
    name = language_of(path)
    return cast(Reader, import_module(f"taskmine.languages.{name}.reader") if name else unparsed)


def is_test_module(path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
    return _reader(path).is_test_module(path, in_test_folder, tree)


def definitions(path: str, file: File) -> dict[str, Definition]:
    return _reader(path).definitions(file)


def test_name(test: str) -> str:
    """What all the cases of one test function share."""
    return _reader(file_of(test)).test_name(test)


def defined_as(test: str, file: File) -> str | None:
    """The name of the definition in this file that a test comes from."""
    name, known = test_name(test), definitions(file_of(test), file)
    if name in known:
        return name
    return next((key for key, found in known.items() if found.names and re.fullmatch(found.names, name)), None)


def count_tests(path: str, file: File) -> int:
    return _reader(path).count_tests(file)


def without_tests(path: str, file: File, names: Collection[str]) -> File:
    return _reader(path).without_tests(file, names)


def read_code(path: str, file: File | None) -> ParsedCode | None:
    """None if it is not code. A file that does not exist reads as an empty one."""
    return _reader(path).read_code(path, file)


def module_name(path: str, roots: Sequence[str]) -> str:
    return _reader(path).module_name(path, roots)
