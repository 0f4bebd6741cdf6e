"""Which Python files are test modules, and where their test functions are."""

import re
from collections.abc import Callable, Collection
from fnmatch import fnmatch
from functools import lru_cache
from posixpath import normpath

from taskmine.core.configfiles import words
from taskmine.core.tree import File, Tree, folder_of, join
from taskmine.languages.parsed import Definition
from taskmine.languages.python import pytest_settings
from taskmine.languages.python.syntax import field, members, parse
from taskmine.languages.syntax import definition

MODULE_NAME = re.compile(r"(test.*|.*_tests?|unittest_.*)\.py")
_SURE_NAME = re.compile(r"(tests?(_.*)?|.*_tests?)\.py")
_HOLDS_TESTS = re.compile(rb"^\s*(async\s+)?def test|^class Test|^class \w+\(.*Test\w*\b.*\):|^def load_tests", re.M)
_EXCUSE = re.compile(rb"xfail|skip|expectedFailure")


def is_test_module(path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
    """Outside a test folder a name is not enough: `ab_test.py` and a template engine's `tests.py` are source."""
    name = path.rpartition("/")[2]
    if not name.endswith(".py") or name in ("conftest.py", "__init__.py"):
        return False
    if not in_test_folder and not _SURE_NAME.fullmatch(name):
        return False
    if in_test_folder and name.startswith("test_"):
        return True
    if path not in tree():
        return False
    found, settings = pytest_settings.find(tree(), folder_of(path))
    if patterns := words(settings.get("python_files")):
        if not any(fnmatch(name, pattern) or fnmatch(f"/{path}", f"*/{pattern}") for pattern in patterns):
            return False
    elif not MODULE_NAME.fullmatch(name):
        return False
    searched = [normpath(join(folder_of(found or ""), folder)) for folder in words(settings.get("testpaths"))]
    in_searched = any(folder == "." or fnmatch(f"{path}/", f"{folder}/*") for folder in searched)
    return (in_test_folder or in_searched or not searched) and bool(_HOLDS_TESTS.search(tree()[path].read()))


def test_name(test: str) -> str:
    return test.partition("::")[2].partition("[")[0]


def count_tests(file: File) -> int:
    return max(1, file.read().count(b"def test"))


@lru_cache(maxsize=64)
def definitions(file: File) -> dict[str, Definition]:
    source = file.read()
    found = {}
    for owner, node, inner in members(parse(source)):
        if inner.type != "function_definition" or not (body := inner.child_by_field_name("body")):
            continue
        name = "::".join((*owner, field(inner, "name")))
        excused = bool(_EXCUSE.search(source, node.start_byte, body.start_byte))
        found[name] = definition(source, node, body, excused, field(inner, "name").startswith("test"))
    return found


def without_tests(file: File, names: Collection[str]) -> File:
    source, known = file.read(), definitions(file)
    for gone in sorted((known[name] for name in names), key=lambda found: -found.start):
        before, after = source[: gone.start], source[gone.end :]
        indent = source[gone.start :].removesuffix(source[gone.start :].lstrip(b" \t"))
        previous, following = _code_lines(before)[-1:], _code_lines(after)[:1]
        opens_block = previous and not previous[0].startswith(indent)
        if indent and opens_block and not (following and following[0].startswith(indent)):
            source = before + indent + b"pass\n" + after
        else:
            source = before + after.lstrip(b"\r\n")
    return File.of(source, file.mode)


def _code_lines(source: bytes) -> list[bytes]:
    return [line for line in source.splitlines() if line.strip() and not line.lstrip().startswith(b"#")]
