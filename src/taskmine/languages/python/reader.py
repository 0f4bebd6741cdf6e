"""Python as a `Reader`."""

from taskmine.languages.python.outline import module_name, read_code
from taskmine.languages.python.testcode import count_tests, definitions, is_test_module, test_name, without_tests

__all__ = ["count_tests", "definitions", "is_test_module", "module_name", "read_code", "test_name", "without_tests"]
