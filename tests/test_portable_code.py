"""The code that runs in sandboxes and exports must suit a mined project's old Python."""

import ast
from pathlib import Path

import pytest

import taskmine


@pytest.mark.parametrize(
    "path",
    sorted(
        p
        for name in ("inside", "carried", "rules")
        for p in Path(taskmine.__file__).parent.glob(f"*/**/{name}/[a-z]*.py")
    ),
    ids=lambda p: p.name,
)
def test_portable_code_parses_as_python_3_6(path):
    assert ast.parse(path.read_text(), feature_version=(3, 6)).body
