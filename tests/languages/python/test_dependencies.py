"""Reading what a Python repository declares about its dependencies."""

import pytest
from packaging.requirements import Requirement

from taskmine.core.tree import File
from taskmine.languages.python.dependencies.locks import lock_constraints
from taskmine.languages.python.dependencies.poetry_versions import to_specifier
from taskmine.languages.python.dependencies.reading import read_dependencies
from taskmine.languages.python.dependencies.requirements import LocalProject


def tree(files):
    return {path: File.of(text.encode()) for path, text in files.items()}


def read(pyproject):
    return read_dependencies(tree({"pyproject.toml": pyproject, "plugin/setup.py": ""}), ".")


@pytest.mark.parametrize(
    ("poetry", "standard"),
    [
        ("^1.2", ">=1.2,<2.0"),
        ("^0.2.3", ">=0.2.3,<0.3.0"),
        ("~1.2.3", ">=1.2.3,<1.3.0"),
        ("1.2", "==1.2"),
        ("*", ""),
        (">= 1, < 2", ">=1,<2"),
        (">=1 <2", ">=1,<2"),
        ("1.*", "==1.*"),
        ("^1.*", ">=1,<2"),
        (">=1.4.*", ">=1.4"),
        ("^1.2, !=1.3, !=1.4", ">=1.2,<2.0,!=1.3,!=1.4"),
        ("~2.7 || ^3.4", ">=2.7,<4.0"),
        ("^3 || ^1", ">=1,<4"),
        ("1.* || 3.*", ">=1,<4"),
        ("<1 || >2", ""),
        ("latest", ""),
    ],
)
def test_poetry_constraints_become_specifiers(poetry, standard):
    assert to_specifier(poetry) == standard


@pytest.mark.parametrize(
    ("constraint", "python", "applies"),
    [
        ("<3.8", "3.7.9", True),
        ("<3.8", "3.8.0", False),
        (">=3.8.1,<4", "3.8.18", True),
        ("~2.7 || ~3.4", "3.11.2", False),
        ("~2.7 || ^3.4", "3.11.2", True),
        (">=3.9,<3.8", "3.9.1", False),
    ],
)
def test_a_poetry_dependency_applies_only_to_the_pythons_that_it_names(constraint, python, applies):
    declared = read(f"[tool.poetry.dependencies]\nsix = {{version = '^1', python = '{constraint}'}}")
    (requirement,) = declared.required.requirements
    environment = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    assert Requirement(requirement).marker.evaluate(environment) == applies


def test_a_dependency_group_holds_the_groups_that_it_includes():
    declared = read("""
        [dependency-groups]
        Base_Tools = ["six", "-e ./plugin", "not a requirement", 3]
        test = [{include-group = "base-tools"}, {include-group = "absent"}, {other = "key"}, "pytest"]
        dev = [{include-group = "test"}, "mypy"]
    """)
    assert declared.groups["dev"].requirements == ["mypy", "pytest", "six"]
    assert declared.groups["dev"].projects == [LocalProject("plugin")]


def test_dependency_groups_may_include_each_other():
    declared = read("[dependency-groups]\na = ['six', {include-group = 'b'}]\nb = ['attrs', {include-group = 'a'}]")
    assert declared.groups["a"].requirements == ["six", "attrs"]


@pytest.mark.parametrize(
    "pyproject",
    [
        "[dependency-groups]\ntest = 3",
        "[dependency-groups]\ntest = [{include-group = 3}]",
        "[tool.uv]\nindex = ['url', 3]",
        "[tool.poetry.dependencies]\nplugin = {path = 'plugin', extras = 3}",
    ],
)
def test_malformed_declarations_are_passed_over(pyproject):
    assert read(f"[project]\ndependencies = ['six']\n{pyproject}").all_requirements() == ["six"]


@pytest.mark.parametrize(
    "files",
    [
        {"uv.lock": "package = [3, {name = 'a', version = 'x'}, {name = 'six', version = '1.0'}]"},
        {"Pipfile.lock": '{"default": {"a": 3, "six": {"version": "==1.0"}}}'},
    ],
)
def test_malformed_entries_of_a_lock_file_are_passed_over(files):
    assert lock_constraints(tree(files), ".") == ["six==1.0"]
