"""Which runner a package's tests need, and how it must be called."""

import re

from taskmine.core.tree import Tree, is_within, join
from taskmine.languages.python import pytest_settings
from taskmine.languages.python.survey import Survey
from taskmine.languages.recipe import Suite
from taskmine.languages.search import ChangeUnderTest

_NAMED_SETTINGS = re.compile(r"""(?m)DJANGO_SETTINGS_MODULE['"\]]*\s*[=,]\s*['"]?([\w.]+)['"]?,?\)?\s*$""")
_TEST_SETTINGS = re.compile(r"(.*/)?(settings/test(s|ing)?|tests?_settings|settings_test(s|ing)?)\.py")
_ANY_SETTINGS = re.compile(r"(.*/)?settings(/(ci|dev|development|local))?\.py")


def _django_settings(tree: Tree, root: str, tests: list[str]) -> str | None:
    """The module that tox names; else one made for tests; else the one that the project starts with."""

    def named_in(name: str) -> str | None:
        found = _NAMED_SETTINGS.search(file.text()) if (file := tree.get(join(root, name))) else None
        return found[1] if found else None

    def matching(pattern: re.Pattern[str]) -> str | None:
        paths = (path for path in tree if "settings" in path and is_within(path, root) and pattern.fullmatch(path))
        real = [p for p in paths if re.search(rb"INSTALLED_APPS|(?m:^from \S+ import \*)", tree[p].read())]
        path = min(real, key=lambda path: (path not in tests, len(path), path), default=None)
        return path and path.removeprefix(f"{root}/").removeprefix("src/").removesuffix(".py").replace("/", ".")

    if any(b"settings.configure(" in tree[test].read() for test in tests if test.endswith("conftest.py")):
        return None
    return (
        named_in("tox.ini")
        or named_in("runtests.py")
        or matching(_TEST_SETTINGS)
        or named_in("manage.py")
        or matching(_ANY_SETTINGS)
    )


def suite(subject: ChangeUnderTest, survey: Survey, root: str) -> Suite:
    tree, declared, tests = subject.fix, survey.declared_anywhere(), survey.tests_of(root)
    path, settings = pytest_settings.find(tree, root)
    configured = "django_settings_module" in map(str.lower, settings) or "--ds" in str(settings.get("addopts"))
    uses_pytest = bool(path) or "pytest" in declared or any(test.endswith("conftest.py") for test in tests)
    pytest_django, is_site = configured or "pytest-django" in declared, root in survey.django_sites
    module = _django_settings(tree, root, tests) if is_site or pytest_django or "django" in declared else None
    touched = b"\n".join(tree[test].read() for test in subject.touched_tests if test in tests)
    has_functions = bool(re.search(rb"(?m)^(async )?def test", touched))  # only pytest finds these

    runner = subject.settings.runner
    if not runner and not pytest_django and not has_functions and (is_site or (module and not uses_pytest)):
        runner = "django"
    elif not runner and not uses_pytest and not has_functions and b"def load_tests" in touched:
        runner = "unittest"  # pytest would not see the tests that this hook makes
    needs_module = runner == "django" or (pytest_django and not configured)
    variables = {"DJANGO_SETTINGS_MODULE": module} if module and needs_module else {}
    if runner and runner != "pytest":
        return Suite(root=root, runner=runner, variables=variables)
    arguments = [f"--ignore={folder.removeprefix(f'{root}/')}" for folder in survey.packages_inside(root)]
    if not uses_pytest:
        arguments += ["-o", "python_files=test*.py *_test.py *_tests.py unittest_*.py"]
    return Suite(root=root, settings_file=path, arguments=tuple(arguments), variables=variables)
