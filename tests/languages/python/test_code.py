"""Reading Python's requirements, and cutting tests out of its files."""

import ast

import pytest

from taskmine.core.tree import File
from taskmine.languages.python import requirements, testcode


@pytest.mark.parametrize(
    ("poetry", "standard"),
    [("^1.2", ">=1.2,<2"), ("^0.2.3", ">=0.2.3,<0.3"), ("~1.2.3", ">=1.2.3,<1.3"), ("1.2", "==1.2"), ("*", ""),
     (">= 1, < 2", ">=1,<2"), ("1.*", "==1.*"), ("~2.7 || ^3.4", ">=2.7")],
)  # fmt: skip
def test_poetry_specifiers(poetry, standard):
    assert requirements.poetry_specifier(poetry) == standard


@pytest.mark.parametrize("gone", [["A::test_a"], ["A::test_a", "A::test_b"], ["test_c"], ["A::test_b", "test_c"]])
def test_cutting_tests_out_leaves_valid_code(gone):
    code = b"class A:\n    # why\n    @mark\n    def test_a(self):\n        pass\n\n    def test_b(self): pass\nasync def test_c():\n    pass"
    left = testcode.without_tests(File.of(code), gone)
    ast.parse(left.read())
    assert set(testcode.definitions(left)) == {"A::test_a", "A::test_b", "test_c"} - set(gone)
