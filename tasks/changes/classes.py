"""What each file of a repository is: source, test, docs, config or generated."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from pathspec import GitIgnoreSpec

from taskmine.core.settings import FileClass, RepositorySettings
from taskmine.core.tree import Tree, ancestors
from taskmine.languages import code

_TEST_FOLDER = re.compile(
    r"(^|/)(tests|__tests__|__snapshots__|__mocks__|__fixtures__|testdata|cypress)/|^(test|testing|e2e)/"
)
# These also name shipped code, such as a library's helpers for its users' tests, so they must hold tests to count.
_MAYBE_TEST_FOLDER = re.compile(r"(?i)test|testing|e2e|specs?|t|tests?[_-].*|.*[_-]tests?|unittests?|testsuite|tests")
_TEST_FILE = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|.*_test\.go|.*\.snap(shot)?|\.mocharc.*|jest\.config\.json|"
    r"(.*\.(test|test-d|spec|cy)|(jest|vitest).*[.-](config|setup|workspace|projects)|setup-?[Tt]ests?|test-?[Ss]etup)\.[cm]?[jt]sx?"
)
_GENERATED = re.compile(
    r".*\.(lock|po|pot|mo|xlf|xliff|map|min\.js|min\.css|pb\.go)|.*_pb2(_grpc)?\.pyi?|.*[._]generated\.\w+|"
    r"package-lock\.json|pnpm-lock\.yaml|npm-shrinkwrap\.json|go(\.work)?\.sum|pylock\.toml"
)
_GENERATED_PATH = re.compile(
    r"(^|/)((node_modules|_?_generated_?_?|generated)/|(locales?|i18n)/.*\.(json|ya?ml)$|vendor/(.*\.go|modules\.txt)$)"
)
_CONFIG = re.compile(
    r"\..*|pyproject\.toml|setup\.(py|cfg)|tox\.(ini|toml)|noxfile\.py|MANIFEST\.in|Pipfile|Makefile|Dockerfile.*|"
    r".*(requirements|constraints).*\.(txt|in)|package\.json|go\.(mod|work)|py\.typed|pylintrc|CODEOWNERS|"
    r"[jt]sconfig.*\.json|renovate\.json5?|(eslint|prettier|babel|vite|rollup|webpack|tsup|build)\.config\.\w+"
)
_CONFIG_PATH = re.compile(r"^\.[^/]*/|(^|/)requirements/[^/]*\.(txt|in)$|^[^/]*\.(ya?ml|toml|ini|cfg)$")
_DOCS = re.compile(
    r"(?i).*\.(md|rst|adoc|cff)|(readme|change(s|log)|history|news|authors|contribut\w+|licen[sc]e|notice|copying|"
    r"thanks|todo)([.-](txt|mit|apache|bsd))?"
)
_DOCS_PATH = re.compile(r"^(docs?|changelogs?(\.d)?|news(fragments)?|changes|releasenotes)/(?!.*\.py$)|^docs?/")


@cache
def _specs(overrides: tuple[tuple[FileClass, tuple[str, ...]], ...]) -> list[tuple[FileClass, GitIgnoreSpec]]:
    return [(kind, GitIgnoreSpec.from_lines(patterns)) for kind, patterns in overrides]


@lru_cache(maxsize=1 << 16)
def _by_path(path: str) -> tuple[FileClass, tuple[str, ...]]:
    """The class that a path suggests, and the folders above it that may turn out to be test folders."""
    name = path.rpartition("/")[2]
    if _TEST_FOLDER.search(path) or _TEST_FILE.fullmatch(name):
        return "test", ()
    doubtful = tuple(f for f in ancestors(path) if _MAYBE_TEST_FOLDER.fullmatch(f.rpartition("/")[2]))
    if _GENERATED.fullmatch(name) or _GENERATED_PATH.search(path):
        return "generated", doubtful
    if _DOCS_PATH.search(path) or (_DOCS.fullmatch(name) and "templates/" not in path):
        return "docs", doubtful
    return "config" if _CONFIG.fullmatch(name) or _CONFIG_PATH.search(path) else "source", doubtful


class Classifier:
    """Paths settle most files. The tree is only asked for when one does not, which keeps a history scan quick."""

    def __init__(self, settings: RepositorySettings, tree: Callable[[], Tree]) -> None:
        self._modules = _specs((("test", settings.junit.tests),)) if settings.junit else []
        self._specs = _specs(tuple(settings.files.items())) + self._modules
        self._tree = cache(tree)
        self._holds_tests = cache(self._look_for_tests)
        self._known: dict[str, FileClass] = {}

    def __call__(self, path: str) -> FileClass:
        if path not in self._known:
            self._known[path] = self._classify(path)
        return self._known[path]

    def _classify(self, path: str) -> FileClass:
        for kind, spec in self._specs:
            if spec.match_file(path):
                return kind
        kind, doubtful = _by_path(path)
        if kind == "test" or any(map(self._holds_tests, doubtful)):
            return "test"
        return "test" if code.is_test_module(path, False, self._tree) else kind

    def _look_for_tests(self, folder: str) -> bool:
        inside = (path for path in self._tree() if path.startswith(f"{folder}/") and not _TEST_FOLDER.search(path))
        return any(code.is_test_module(path, False, self._tree) for path in inside)

    def is_test(self, path: str) -> bool:
        return self(path) == "test"

    def is_test_module(self, path: str) -> bool:
        """Whether a runner would collect tests from it, unlike a fixture or a helper."""
        if self._modules:
            return self.is_test(path) and self._modules[0][1].match_file(path)
        return self.is_test(path) and code.is_test_module(path, True, self._tree)
