"""JavaScript and TypeScript as a `Reader`."""

from sandbox.node.outline import module_name, read_code
from sandbox.node.runners import is_test_module
from sandbox.node.testcode import count_tests, definitions, test_name, without_tests

__all__ = ["count_tests", "definitions", "is_test_module", "module_name", "read_code", "test_name", "without_tests"]
