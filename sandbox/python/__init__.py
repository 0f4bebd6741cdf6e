"""The Python ecosystem: uv for environments; pytest, unittest and Django for tests."""

from sandbox.python.bench import PythonBench as bench
from sandbox.python.dockerfile import environment_files
from sandbox.python.ladder import Ladder as search
from sandbox.python.outline import module_name, read_code
from sandbox.python.steps import portable
from sandbox.python.testcode import count_tests, definitions, is_test_module, test_name, without_tests

__all__ = [
    "bench",
    "count_tests",
    "definitions",
    "environment_files",
    "is_test_module",
    "module_name",
    "portable",
    "read_code",
    "search",
    "test_name",
    "without_tests",
]
