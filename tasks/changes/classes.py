"""The rules that class each file of a repository as source, test, docs, config or generated."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from taskmine.core.settings import FileClass, RepositorySettings
from taskmine.core.tree import Tree, ancestors
from taskmine.languages import code
from taskmine.languages.inside.runner_settings import belongs_to_a_runner

# Everything below these folders is a test, as in `pkg/tests/data.json`. The last three only count at the top.
_TEST_FOLDER = re.compile(
    r"(^|/)(tests|__tests__|__snapshots__|__mocks__|__fixtures__|testdata|cypress)/|^(test|testing|e2e)/"
)
# Folder names such as `spec`, `test_data` or `ab_tests` are also given to shipped code, such as a library's helpers for
# its users' tests. A folder of such a name must hold test cases to count as a test folder.
_MAYBE_TEST_FOLDER = re.compile(r"(?i)test|testing|e2e|specs?|t|tests?[_-].*|.*[_-]tests?|unittests?|testsuite|tests")
_SCRIPT_SUFFIX = r"\.[cm]?[jt]sx?"
_TEST_FILE = re.compile(
    r"conftest\.py|.*_test\.go|.*\.snap(shot)?|"
    # These scripts hold test cases, as in `login.spec.ts`.
    rf".*\.(test|test-d|spec|cy){_SCRIPT_SUFFIX}|"
    # These scripts prepare a run when a setting or option names them, as in `jest.setup.js` or `jest-e2e-config.js`.
    rf"((jest|vitest).*[.-](config|setup|workspace|projects)|setup-?[Tt]ests?|test-?[Ss]etup){_SCRIPT_SUFFIX}"
)
# Tools write these files: lock files, translations, minified code and compiled schemas such as `order_pb2.py`.
_GENERATED_FILE = re.compile(
    r".*\.(lock|po|pot|mo|xlf|xliff|map|min\.js|min\.css|pb\.go)|.*_pb2(_grpc)?\.pyi?|.*[._]generated\.\w+|"
    r"package-lock\.json|pnpm-lock\.yaml|npm-shrinkwrap\.json|go(\.work)?\.sum|pylock\.toml"
)
# Examples are `src/__generated__/api.ts`, `locales/de.json` and Go's `vendor/modules.txt`.
_GENERATED_PATH = re.compile(
    r"(^|/)((node_modules|_?_generated_?_?|generated)/|(locales?|i18n)/.*\.(json|ya?ml)$|vendor/(.*\.go|modules\.txt)$)"
)
# This matches every name that starts with a dot, and the files of build tools, such as `dev-requirements.txt`.
_CONFIG_FILE = re.compile(
    r"\..*|pyproject\.toml|setup\.(py|cfg)|tox\.(ini|toml)|noxfile\.py|MANIFEST\.in|Pipfile|Makefile|Dockerfile.*|"
    r".*(requirements|constraints).*\.(txt|in)|package\.json|go\.(mod|work)|py\.typed|pylintrc|CODEOWNERS|"
    r"[jt]sconfig.*\.json|renovate\.json5?|(eslint|prettier|babel|vite|rollup|webpack|tsup|build)\.config\.\w+"
)
# Examples are `.github/workflows/ci.yml`, `requirements/dev.txt` and, at the top only, `codecov.yml`.
_CONFIG_PATH = re.compile(r"^\.[^/]*/|(^|/)requirements/[^/]*\.(txt|in)$|^[^/]*\.(ya?ml|toml|ini|cfg)$")
# Examples are `guide.md`, `CHANGES.txt` and `LICENSE-MIT`.
_DOCS_FILE = re.compile(
    r"(?i).*\.(md|rst|adoc|cff)|(readme|change(s|log)|history|news|authors|contribut\w+|licen[sc]e|notice|copying|"
    r"thanks|todo)([.-](txt|mit|apache|bsd))?"
)
# This matches `docs/conf.py` and `news/123.bugfix`. It does not match `news/views.py`, which is an app's source.
_DOCS_PATH = re.compile(r"^(docs?|changelogs?(\.d)?|news(fragments)?|changes|releasenotes)/(?!.*\.py$)|^docs?/")


class _PathGuess(NamedTuple):
    """A guess, from its path alone, at whether a file is source, test, docs, config or generated."""

    file_class: FileClass
    doubtful_folders: tuple[str, ...]  # The file is a test after all if one of these folders holds test cases.


@cache
def _compile_patterns(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)


@lru_cache(maxsize=1 << 16)
def _guess_from_path(path: str) -> _PathGuess:
    """Guess from its path alone whether a file is source, test, docs, config or generated.

    The result also lists any parent folder that might be a test folder, such as `spec`. If such a folder holds test
    cases, the caller should class the file as a test.
    """
    name = path.rpartition("/")[2]
    if _TEST_FOLDER.search(path) or _TEST_FILE.fullmatch(name) or belongs_to_a_runner(name):
        return _PathGuess("test", ())
    doubtful = tuple(folder for folder in ancestors(path) if _MAYBE_TEST_FOLDER.fullmatch(folder.rpartition("/")[2]))
    if _GENERATED_FILE.fullmatch(name) or _GENERATED_PATH.search(path):
        return _PathGuess("generated", doubtful)
    if _DOCS_PATH.search(path) or (_DOCS_FILE.fullmatch(name) and "templates/" not in path):
        return _PathGuess("docs", doubtful)
    if _CONFIG_FILE.fullmatch(name) or _CONFIG_PATH.search(path):
        return _PathGuess("config", doubtful)
    return _PathGuess("source", doubtful)


class FileClassifier:
    """A callable that takes a file's path and says whether the file is source, test, docs, config or generated.

    Patterns in the user's settings override the built-in rules. The path alone settles most files. `tree` is a function
    that returns the repository's files, and is called only when the path is not enough. That keeps a scan of the
    history quick.
    """

    def __init__(self, settings: RepositorySettings, tree: Callable[[], Tree]) -> None:
        self._overrides = [(name, _compile_patterns(patterns)) for name, patterns in settings.files.items()]
        self._junit_tests: GitIgnoreSpec | None = None
        if settings.junit:
            self._junit_tests = _compile_patterns(settings.junit.tests)
            self._overrides.append(("test", self._junit_tests))
        self._tree = cache(tree)
        self._holds_test_cases = cache(self._look_for_test_cases)
        self._known: dict[str, FileClass] = {}

    def __call__(self, path: str) -> FileClass:
        """Return "source", "test", "docs", "config" or "generated" for the file at a repository-relative path."""
        if path not in self._known:
            self._known[path] = self._classify(path)
        return self._known[path]

    def is_test(self, path: str) -> bool:
        """Return whether a file belongs to the tests, as test cases, a helper, a fixture or a runner's settings."""
        return self(path) == "test"

    def is_test_module(self, path: str) -> bool:
        """Return whether a file holds test cases that a runner would collect. A fixture or helper gives False."""
        if not self.is_test(path):
            return False
        if self._junit_tests is not None:
            return self._junit_tests.match_file(path)
        return code.is_test_module(path, True, self._tree)

    def _classify(self, path: str) -> FileClass:
        for file_class, patterns in self._overrides:
            if patterns.match_file(path):
                return file_class
        guess = _guess_from_path(path)
        if guess.file_class == "test" or any(map(self._holds_test_cases, guess.doubtful_folders)):
            return "test"
        if code.is_test_module(path, False, self._tree):
            return "test"
        return guess.file_class

    def _look_for_test_cases(self, folder: str) -> bool:
        """Return whether any file below `folder` holds test cases.

        Files in a folder with a standard name for tests, such as `tests/`, do not count.
        """
        inside = (path for path in self._tree() if path.startswith(f"{folder}/") and not _TEST_FOLDER.search(path))
        return any(code.is_test_module(path, False, self._tree) for path in inside)
