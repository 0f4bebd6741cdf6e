"""JavaScript and TypeScript as a `Reader`."""

from taskmine.languages.node.outline import module_name, read_code
from taskmine.languages.node.runners import is_test_module
from taskmine.languages.node.testcode import count_tests, definitions, test_name, without_tests

__all__ = ["count_tests", "definitions", "is_test_module", "module_name", "read_code", "test_name", "without_tests"]
