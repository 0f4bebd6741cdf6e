"""Deciding which runner a Python package's tests need (pytest, Django's or unittest), and how to call it."""

import re

from taskmine.core.tree import Tree, is_within, join
from taskmine.languages.python import pytest_settings
from taskmine.languages.python.layout import PythonLayout
from taskmine.languages.recipe import Suite
from taskmine.languages.search import ChangeUnderTest

# `DJANGO_SETTINGS_MODULE = shop.settings` in tox.ini, or `setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")`.
_SETTINGS_VARIABLE = re.compile(r"""(?m)DJANGO_SETTINGS_MODULE['"\]]*\s*[=,]\s*['"]?([\w.]+)['"]?,?\)?\s*$""")
# Examples are `settings/test.py` and `test_settings.py`.
_TEST_SETTINGS_PATH = re.compile(r"(.*/)?(settings/test(s|ing)?|tests?_settings|settings_test(s|ing)?)\.py")
# Examples are `settings.py` and `settings/dev.py`.
_USUAL_SETTINGS_PATH = re.compile(r"(.*/)?settings(/(ci|dev|development|local))?\.py")
# A module of Django settings lists the applications, or extends another with `from .base import *`.
_SETTINGS_CONTENT = re.compile(rb"INSTALLED_APPS|(?m:^from \S+ import \*)")
_TEST_FUNCTION = re.compile(rb"(?m)^(async )?def test")
# A project that does not use pytest may name its test files in ways that pytest's defaults miss.
_WIDER_FILE_PATTERNS = ("-o", "python_files=test*.py *_test.py *_tests.py unittest_*.py")


def detect_suite(change: ChangeUnderTest, layout: PythonLayout, root: str) -> Suite:
    """Return a `Suite` with the runner, arguments and variables for the tests of the project in the folder `root`.

    The user's `runner` setting decides the runner if it is given. Otherwise it is pytest, unless the tests need
    Django's runner or unittest's.
    """
    declared = layout.declared_packages()
    tests = layout.tests_of(root)
    settings = pytest_settings.find(change.fix, root)
    uses_pytest = bool(settings.path) or "pytest" in declared or any(test.endswith("conftest.py") for test in tests)
    pytest_names_module = _names_django_settings(settings)
    uses_pytest_django = pytest_names_module or "pytest-django" in declared
    is_site = root in layout.django_sites

    django_module = None
    if is_site or uses_pytest_django or "django" in declared:
        django_module = _django_settings_module(change.fix, root, tests)

    runner: str | None = change.settings.runner
    if not runner:
        suits_django = is_site or (bool(django_module) and not uses_pytest)
        touched_code = b"\n".join(change.fix[test].read() for test in change.touched_tests if test in tests)
        runner = _choose_runner(touched_code, uses_pytest, suits_django and not uses_pytest_django)

    variables = {}
    if django_module and (runner == "django" or (uses_pytest_django and not pytest_names_module)):
        variables["DJANGO_SETTINGS_MODULE"] = django_module
    if runner != "pytest":
        return Suite(root=root, runner=runner, variables=variables)

    arguments = [f"--ignore={folder.removeprefix(f'{root}/')}" for folder in layout.packages_inside(root)]
    if not uses_pytest:
        arguments += _WIDER_FILE_PATTERNS
    return Suite(root=root, settings_file=settings.path, arguments=tuple(arguments), variables=variables)


def _choose_runner(touched_code: bytes, uses_pytest: bool, suits_django: bool) -> str:
    """Return the runner for the test files that a fix changed: "pytest", "django" or "unittest".

    `touched_code` is the text of those files. `uses_pytest` is true if the project configures or depends on pytest.
    `suits_django` is true for a Django project without pytest-django.
    """
    if _TEST_FUNCTION.search(touched_code):  # Only pytest finds tests outside classes.
        return "pytest"
    if suits_django:
        return "django"
    if not uses_pytest and b"def load_tests" in touched_code:  # pytest would not see the tests that this hook makes.
        return "unittest"
    return "pytest"


def _names_django_settings(settings: pytest_settings.PytestSettings) -> bool:
    """Return whether pytest's settings already tell pytest-django which settings module to use."""
    keys = [key.lower() for key in settings.options]
    return "django_settings_module" in keys or "--ds" in str(settings.options.get("addopts"))


def _django_settings_module(tree: Tree, root: str, tests: list[str]) -> str | None:
    """Return the dotted name of the Django settings module for the project in the folder `root`.

    `tests` are the paths of the project's test files. Returns None if no module is found, or if a conftest.py calls
    `settings.configure()` and so needs no module.
    """
    if any(b"settings.configure(" in tree[test].read() for test in tests if test.endswith("conftest.py")):
        return None
    return (
        _module_named_in(tree, join(root, "tox.ini"))
        or _module_named_in(tree, join(root, "runtests.py"))
        or _module_matching(_TEST_SETTINGS_PATH, tree, root, tests)
        or _module_named_in(tree, join(root, "manage.py"))
        or _module_matching(_USUAL_SETTINGS_PATH, tree, root, tests)
    )


def _module_named_in(tree: Tree, path: str) -> str | None:
    """Return the value that a file gives to DJANGO_SETTINGS_MODULE, or None if it gives none."""
    if path not in tree:
        return None
    found = _SETTINGS_VARIABLE.search(tree[path].text())
    return found[1] if found else None


def _module_matching(pattern: re.Pattern[str], tree: Tree, root: str, tests: list[str]) -> str | None:
    """Return the dotted name of a Django settings module below `root` whose path matches `pattern`, or else None.

    If several match, a file in `tests` is preferred, and then the file with the shortest path.
    """
    matching = [path for path in tree if "settings" in path and is_within(path, root) and pattern.fullmatch(path)]
    paths = [path for path in matching if _SETTINGS_CONTENT.search(tree[path].read())]
    if not paths:
        return None
    best = min(paths, key=lambda path: (path not in tests, len(path), path))
    return best.removeprefix(f"{root}/").removeprefix("src/").removesuffix(".py").replace("/", ".")
