"""Cutting tests out of Python files."""

import ast

import pytest

from taskmine.core.tree import File
from taskmine.languages.python import testcode


@pytest.mark.parametrize("gone", [["A::test_a"], ["A::test_a", "A::test_b"], ["test_c"], ["A::test_b", "test_c"]])
def test_cutting_tests_out_leaves_valid_code(gone):
    code = b"class A:\n    # why\n    @mark\n    def test_a(self):\n        pass\n\n    def test_b(self): pass\nasync def test_c():\n    pass"
    left = testcode.without_tests(File.of(code), gone)
    ast.parse(left.read())
    assert set(testcode.definitions(left)) == {"A::test_a", "A::test_b", "test_c"} - set(gone)
