"""The code that runs in sandboxes and exports must suit a mined project's old Python, with nothing installed."""

import ast
import sys
from pathlib import Path

import pytest

import taskmine
from taskmine.core.portable_modules import sources_with_imports

PACKAGE = Path(taskmine.__file__).parent
PORTABLE_FOLDERS = ("inside", "carried", "rules")
PORTABLE_FILES = sorted(path for name in PORTABLE_FOLDERS for path in PACKAGE.glob(f"*/**/{name}/[a-z]*.py"))


def imported_modules(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("path", PORTABLE_FILES, ids=lambda path: path.name)
def test_portable_code_parses_as_python_3_6(path):
    assert ast.parse(path.read_text(), feature_version=(3, 6)).body


@pytest.mark.parametrize(
    "program",
    [
        "sandbox.inside.supervisor",
        "formats.carried.work_tree",
        "formats.carried.verifier",
        "formats.carried.swebench_log",
    ],
)
def test_a_program_travels_with_all_that_it_imports(program):
    available = set()
    for name, source in sources_with_imports(f"taskmine.{program}").items():
        assert name.split(".")[-2] in PORTABLE_FOLDERS
        needed = {module for module in imported_modules(source) if module.split(".")[0] not in sys.stdlib_module_names}
        assert needed <= available, name
        available.add(name)
