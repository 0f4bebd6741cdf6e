"""Python as a `Reader`."""

from sandbox.python.outline import module_name, read_code
from sandbox.python.testcode import count_tests, definitions, is_test_module, test_name, without_tests

__all__ = ["count_tests", "definitions", "is_test_module", "module_name", "read_code", "test_name", "without_tests"]
