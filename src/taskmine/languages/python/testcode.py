"""Recognizing Python test modules, listing the functions in them, and removing test functions from them."""

import re
from collections.abc import Callable, Collection
from fnmatch import fnmatch
from functools import lru_cache
from posixpath import normpath

from taskmine.core.configfiles import words
from taskmine.core.tree import File, Tree, folder_of, join
from taskmine.languages.parsed import Definition
from taskmine.languages.python import pytest_settings
from taskmine.languages.python.syntax import members, parse
from taskmine.languages.syntax import definition, field

TEST_MODULE_NAME = re.compile(r"(test.*|.*_tests?|unittest_.*)\.py")
# Outside a test folder, only these names are looked at: `test.py`, `tests_a.py`, `a_test.py` and the like.
_NAME_OUTSIDE_TEST_FOLDERS = re.compile(r"(tests?(_.*)?|.*_tests?)\.py")
_HOLDS_TESTS = re.compile(rb"^\s*(async\s+)?def test|^class Test|^class \w+\(.*Test\w*\b.*\):|^def load_tests", re.M)
_SKIP_OR_XFAIL = re.compile(rb"xfail|skip|expectedFailure")


def is_test_module(path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
    """Return whether pytest or unittest would collect tests from the file at `path`.

    In a test folder, any `test_*.py` counts. Any other file must match pytest's settings and contain tests, because a
    file such as `ab_test.py` may be ordinary source. `tree` is a function that returns the repository's files. It is
    called only if the path alone does not settle the answer.
    """
    name = path.rpartition("/")[2]
    if not name.endswith(".py") or name in ("conftest.py", "__init__.py"):
        return False
    if not in_test_folder and not _NAME_OUTSIDE_TEST_FOLDERS.fullmatch(name):
        return False
    if in_test_folder and name.startswith("test_"):
        return True
    if path not in tree():
        return False
    settings_file, settings = pytest_settings.find(tree(), folder_of(path))
    if not _has_collected_name(path, words(settings.get("python_files"))):
        return False
    test_paths = [join(folder_of(settings_file or ""), folder) for folder in words(settings.get("testpaths"))]
    if not in_test_folder and test_paths and not _is_in_test_paths(path, test_paths):
        return False
    return bool(_HOLDS_TESTS.search(tree()[path].read()))


def _has_collected_name(path: str, patterns: list[str]) -> bool:
    """Return whether a file matches pytest's `python_files` patterns or, if there are none, the usual names."""
    name = path.rpartition("/")[2]
    if not patterns:
        return bool(TEST_MODULE_NAME.fullmatch(name))
    return any(fnmatch(name, pattern) or fnmatch(f"/{path}", f"*/{pattern}") for pattern in patterns)


def _is_in_test_paths(path: str, test_paths: list[str]) -> bool:
    return any(folder == "." or fnmatch(f"{path}/", f"{folder}/*") for folder in map(normpath, test_paths))


def test_name(test: str) -> str:
    """Return the class and function in a test id: `test_a.py::TestB::test_c[1]` gives `TestB::test_c`."""
    return test.partition("::")[2].partition("[")[0]


@lru_cache(maxsize=64)
def definitions(file: File) -> dict[str, Definition]:
    """Return a file's functions and methods, keyed as in a test id: `test_a` or `TestB::test_c`."""
    source = file.read()
    found = {}
    for classes, decorated, node in members(parse(source)):
        body = node.child_by_field_name("body")
        if node.type != "function_definition" or not body:
            continue
        name = field(node, "name")
        excused = bool(_SKIP_OR_XFAIL.search(source, decorated.start_byte, body.start_byte))
        key = "::".join((*classes, name))
        found[key] = definition(source, decorated, body, excused=excused, is_test=name.startswith("test"))
    return found


def without_tests(file: File, names: Collection[str]) -> File:
    """Return a file with the named functions cut out. A class or block that would be left empty gets a `pass`."""
    source = file.read()
    known = definitions(file)
    for function in sorted((known[name] for name in names), key=lambda function: -function.start):
        before = source[: function.start]
        after = source[function.end :]
        rest = source[function.start :]
        indent = rest.removesuffix(rest.lstrip(b" \t"))
        if _is_alone_in_its_block(before, indent, after):
            source = before + indent + b"pass\n" + after
        else:
            source = before + after.lstrip(b"\r\n")
    return File.of(source, file.mode)


def _is_alone_in_its_block(before: bytes, indent: bytes, after: bytes) -> bool:
    """Return whether a function is the only statement in its class or block, which would be empty without it.

    `before` and `after` are the file's source before and after the function, and `indent` is the function's
    indentation. The result is False for a function at the top level.
    """
    previous = _code_lines(before)
    following = _code_lines(after)
    if not indent or not previous or previous[-1].startswith(indent):
        return False
    return not (following and following[0].startswith(indent))


def _code_lines(source: bytes) -> list[bytes]:
    return [line for line in source.splitlines() if line.strip() and not line.lstrip().startswith(b"#")]
