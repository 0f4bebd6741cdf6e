"""Deciding which JavaScript and TypeScript files are tests, which runner each needs, and which files configure it."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache
from posixpath import normpath
from typing import NamedTuple

from taskmine.core.tree import File, Tree, folder_of, join
from taskmine.languages.inside.runner_settings import NODE_MANIFEST, configures_node_tests
from taskmine.languages.node.package_scripts import suites_in_scripts
from taskmine.languages.node.packages import dependencies, package_folders_above, read_package
from taskmine.languages.recipe import Suite

_SUFFIX = r"\.[cm]?[jt]sx?"
# Examples are `calc.test.ts`, `calc_spec.js` and `test-calc.js`.
_TEST_NAME = re.compile(rf"(.*/)?([^/]*[._-](test|spec)|test(-[^/]*)?){_SUFFIX}")
_IN_TEST_FOLDER = re.compile(rf"(.*/)?(tests?|specs?|__tests__)/.*{_SUFFIX}")
# Installed packages, fixtures, mocks, Cypress's browser tests, and files of types such as `calc.d.ts`.
_NEVER_A_TEST = re.compile(r"(^|/)(node_modules|_*fixtures?_*|__mocks__|cypress)/|\.(test-)?d\.[cm]?ts$")
# A call that declares a test, at the start of a statement: `it(`, or `describe.each(`.
_TEST_CALL = re.compile(rb"(?m)(^|[;{(]|=>|await)\s*(describe|suite|it|test)(\.\w+)*\s*[(`]")
# Examples are `from 'vitest'` and `require("node:test")`.
_RUNNER_IMPORT = re.compile(
    rb"""(?:from|require\()\s*['"](vitest|node:test|@jest/globals|mocha|@playwright/test|ava|tape?|uvu|bun:test)['"]"""
)
_RUNNER_OF_IMPORT = {"vitest": "vitest", "node:test": "node", "@jest/globals": "jest", "mocha": "mocha"}
_UNSUPPORTED_RUNNER = "other"
# The runners that a test file can use without an import, in order of preference, each with the stem of the settings
# file whose presence shows that a package uses it. node:test has no globals, so its files always import it.
_SETTINGS_STEMS = {"vitest": "vitest.config", "jest": "jest.config", "mocha": ".mocharc"}
_SETTINGS_SUFFIXES = ("", ".js", ".cjs", ".mjs", ".ts", ".mts", ".cts", ".json", ".jsonc", ".yml", ".yaml")


class _TestFileSigns(NamedTuple):
    """Whether a JavaScript file has calls such as `it(...)` that declare tests, and which test runner it imports."""

    declares_tests: bool
    imported_runner: str | None


def looks_like_test(path: str) -> bool:
    """Return whether a path has the name of a JavaScript or TypeScript test, or lies in a usual folder for tests."""
    has_test_path = _TEST_NAME.fullmatch(path) or _IN_TEST_FOLDER.fullmatch(path)
    return bool(has_test_path) and not _NEVER_A_TEST.search(path)


def is_test_module(path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
    """Return whether the file at `path` holds tests for Jest, Vitest, Mocha or node:test. Browser tests do not count.

    `in_test_folder` means that the file is already known to be test code, whatever its name. `tree()` returns all the
    repository's files.
    """
    is_candidate = looks_like_test(path) or (in_test_folder and not _NEVER_A_TEST.search(path))
    return is_candidate and path in tree() and suite_of(tree(), path) is not None


def suite_of(tree: Tree, path: str) -> Suite | None:
    """Return the `Suite` that runs the test file at `path`, or None if the file has no tests or no supported runner.

    The suite belongs to the nearest package that has a script or settings for a test runner. Failing that, the suite
    belongs to the nearest package that depends on a runner.
    """
    signs = _read_signs(tree[path])
    if not signs.declares_tests and not (signs.imported_runner and _TEST_NAME.fullmatch(path)):
        return None
    if signs.imported_runner == _UNSUPPORTED_RUNNER:
        return None
    runners = [signs.imported_runner] if signs.imported_runner else list(_SETTINGS_STEMS)
    folders = package_folders_above(tree, path)
    for folder in folders:
        if suite := _configured_suite(tree, folder, runners):
            return suite
    if signs.imported_runner == "node":  # It comes with Node.js, so no package depends on it.
        return _default_suite(folders[0] if folders else ".", "node")
    for folder in folders:
        for runner in runners:
            if runner in dependencies(tree, folder):
                return _default_suite(folder, runner)
    return None


def settings_files(tree: Tree, folders: Collection[str]) -> list[str]:
    """Return the paths of the files directly in `folders` that affect how JavaScript tests run.

    Examples are package.json, `jest.config.js` and `.babelrc`. Set-up scripts that these files name, such as Jest's
    `setupFiles`, are included too.
    """
    paths = []
    for path in tree:
        name = path.rpartition("/")[2]
        if (name == NODE_MANIFEST or configures_node_tests(name)) and folder_of(path) in folders:
            paths += [path, *_set_up_files(tree, path)]
    return paths


@lru_cache(maxsize=4096)
def _read_signs(file: File) -> _TestFileSigns:
    code = file.read()
    runner = None
    if imported := _RUNNER_IMPORT.search(code):
        runner = _RUNNER_OF_IMPORT.get(imported[1].decode(), _UNSUPPORTED_RUNNER)
    return _TestFileSigns(bool(_TEST_CALL.search(code)), runner)


def _configured_suite(tree: Tree, folder: str, runners: list[str]) -> Suite | None:
    """Return a `Suite` if the package in `folder` is set up for one of `runners`. Otherwise return None.

    A runner that a package.json script calls is preferred to a runner that only has settings. Ties go to the earlier
    entry in `runners`.
    """
    scripted = suites_in_scripts(folder, tree[join(folder, NODE_MANIFEST)])
    for runner in runners:
        for suite in scripted:
            if suite.runner == runner:
                return suite
    for runner in runners:
        if _has_settings_for(tree, folder, runner):
            return _default_suite(folder, runner)
    return None


def _has_settings_for(tree: Tree, folder: str, runner: str) -> bool:
    if runner not in _SETTINGS_STEMS:
        return False
    if runner in read_package(tree, folder):
        return True
    return any(join(folder, _SETTINGS_STEMS[runner] + suffix) in tree for suffix in _SETTINGS_SUFFIXES)


def _default_suite(folder: str, runner: str) -> Suite:
    return Suite(root=folder, runner=runner, arguments=(runner,))


def _set_up_files(tree: Tree, settings_path: str) -> list[str]:
    """Return the scripts that a runner's settings file says to load before the tests."""
    folder = folder_of(settings_path)
    package = read_package(tree, folder)
    if settings_path.endswith(NODE_MANIFEST):
        text = str({runner: package.get(runner) for runner in _SETTINGS_STEMS})
    else:
        text = tree[settings_path].text()
    is_mocha = package.get("mocha") or "mocharc" in settings_path
    keys = "require|file" if is_mocha else r"setupFiles\w*|globalSetup"
    # Settings may be code, so they are searched as text, for the likes of `setupFiles: ["<rootDir>/before.js"]`.
    values = " ".join(re.findall(rf"""\b(?:{keys})["']?\s*:\s*(\[[^\]]*\]|\S+)""", text))
    paths = [normpath(join(folder, name)) for name in re.findall(r"(?:<rootDir>/)?([\w./-]+)", values)]
    return [path for path in paths if path in tree and re.fullmatch(f".*{_SUFFIX}", path)]
