"""Reading a file's content for the parts that would change how tests are run or reported."""

import json
import re
from typing import Any, List

# Go runs `func TestMain(` and `func init(` before any test of their package.
_GO_TEST_HOOK = re.compile(rb"func (TestMain|init)\(")
# A section's header in TOML or INI, such as `[tool.ruff]  # style`.
_SECTION = re.compile(rb"\[[\w.:\"' -]+\]\s*(#.*)?$")
# The start of `[pytest]`, `[tool:pytest]` or `[tool.pytest.ini_options]`.
_PYTEST_SECTION = re.compile(rb"\[\s*(tool[.:])?[\"']?pytest\b")
# A dotted key that needs no section of pytest's, such as `tool.pytest.ini_options.addopts = ...`.
_PYTEST_DOTTED_KEY = re.compile(rb"(tool\.)?pytest\.")


def runs_before_go_tests(source: bytes) -> bool:
    """Return whether Go source defines `TestMain` or `init`, which Go calls before any test."""
    return bool(_GO_TEST_HOOK.search(source))


def registers_pytest_plugin(path: str, file: Any) -> bool:
    """Return whether a file is package metadata that would make pytest load a plug-in."""
    return path.endswith("entry_points.txt") and b"pytest11" in file.read()


def pytest_lines(file: Any) -> List[bytes]:
    """Return the lines that configure pytest in a file such as pyproject.toml, or [] if `file` is None."""
    if file is None:
        return []
    lines = []
    in_pytest_section = False
    for line in map(bytes.strip, file.read().splitlines()):
        if _SECTION.match(line):
            in_pytest_section = bool(_PYTEST_SECTION.match(line))
        if (in_pytest_section and line) or _PYTEST_DOTTED_KEY.match(line):
            lines.append(line)
    return lines


def node_runner_values(file: Any) -> List[Any]:
    """Return the `jest`, `mocha` and `scripts.test` values of a package.json, which configure the test runner.

    A missing value is None. The result is [] if `file` is None or malformed.
    """
    if file is None:
        return []
    try:
        package = json.loads(file.read())
        return [package.get("jest"), package.get("mocha"), package.get("scripts", {}).get("test")]
    except (ValueError, AttributeError):
        return []
