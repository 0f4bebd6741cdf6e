"""Which files are tests, which runner each needs, and how the project calls that runner."""

import re
import shlex
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from posixpath import normpath

from taskmine.core.tree import File, Tree, folder_of, join
from taskmine.languages.node.packages import dependencies, folders_above, package, table
from taskmine.languages.recipe import Suite

SETTINGS = re.compile(
    r"package\.json|(jest|vitest|vite|babel)([.-]\w+)*\.(config|workspace|projects)(\.\w+)+|\.(mocharc|babelrc|swcrc).*"
)
_SET_UP = r"""\b(?:%s)["']?\s*:\s*(\[[^\]]*\]|\S+)"""
_SUFFIX = r"\.[cm]?[jt]sx?"
_NAMED = re.compile(rf"(.*/)?([^/]*[._-](test|spec)|test(-[^/]*)?){_SUFFIX}")
_IN_FOLDER = re.compile(rf"(.*/)?(tests?|specs?|__tests__)/.*{_SUFFIX}")
_NEVER = re.compile(r"(^|/)(node_modules|_*fixtures?_*|__mocks__|cypress)/|\.(test-)?d\.[cm]?ts$")
_CALLS = re.compile(rb"(?m)(^|[;{(]|=>|await)\s*(describe|suite|it|test)(\.\w+)*\s*[(`]")
_IMPORTED = re.compile(
    rb"""(?:from|require\()\s*['"](vitest|node:test|@jest/globals|mocha|@playwright/test|ava|tape?|uvu|bun:test)['"]"""
)
_BY_IMPORT = {"vitest": "vitest", "node:test": "node", "@jest/globals": "jest", "mocha": "mocha"}
_PROGRAMS = {"vitest": "vitest", "jest": "jest", "mocha": "mocha", "_mocha": "mocha", "ts-mocha": "mocha"}
_WRAPPERS = {"react-scripts": "jest", "craco": "jest", "tsdx": "jest"}  # each is called with `test`
_CONFIGS = {"vitest": "vitest.config", "jest": "jest.config", "mocha": ".mocharc"}
_CONFIG_SUFFIXES = ("", ".js", ".cjs", ".mjs", ".ts", ".mts", ".cts", ".json", ".jsonc", ".yml", ".yaml")
# The options that say how tests are found and loaded. The others only say how they are run or shown, which is ours.
_KEPT = {
    "jest": r"-c|--(config|env|testEnvironment|rootDir|testTimeout)",
    "vitest": r"-[cr]|--(config|root|dir|environment|project|mode|pool)",
    "node": r"-[rC]|--(require|import|loader|experimental-loader|conditions|env-file)",
}
_KEPT_FLAGS = re.compile(r"--(globals|dom|expose[-_]gc|no-warnings|experimental-(?!test-coverage|loader)[\w-]+)")
_MOCHA_DROPPED = re.compile(r"-[ROj]|--(reporter|reporter-options?|jobs)")
_MOCHA_DROPPED_FLAGS = re.compile(r"--?(w|watch|b|bail|p|parallel|forbid-only|forbid-pending)")


def looks_like_test(path: str) -> bool:
    return bool(_NAMED.fullmatch(path) or _IN_FOLDER.fullmatch(path)) and not _NEVER.search(path)


def is_test_module(path: str, in_test_folder: bool, tree: Callable[[], Tree]) -> bool:
    """Browser tests, and those of a runner that we cannot drive, are not."""
    likely = looks_like_test(path) or (in_test_folder and not _NEVER.search(path))
    return likely and path in tree() and suite_of(tree(), path) is not None


def settings_files(tree: Tree, folders: Collection[str]) -> Iterator[str]:
    """The runners' settings in these folders, and the set-up files that they name."""
    for path in (path for path in tree if SETTINGS.fullmatch(path.rpartition("/")[2]) and folder_of(path) in folders):
        yield path
        own = {key: package(tree, folder_of(path)).get(key) for key in _CONFIGS}
        text = str(own) if path.endswith("package.json") else tree[path].text()
        keys = "require|file" if own["mocha"] or "mocharc" in path else r"setupFiles\w*|globalSetup"
        named = " ".join(re.findall(_SET_UP % keys, text))
        found = (normpath(join(folder_of(path), name)) for name in re.findall(r"(?:<rootDir>/)?([\w./-]+)", named))
        yield from (name for name in found if name in tree and re.fullmatch(f".*{_SUFFIX}", name))


@lru_cache(maxsize=4096)
def _signs(file: File) -> tuple[bool, str | None]:
    """Whether a file declares tests, and the runner that it imports, if any."""
    imported = _IMPORTED.search(file.read())
    name = imported[1].decode() if imported else None
    return bool(_CALLS.search(file.read())), name and _BY_IMPORT.get(name, "other")


def _kept_options(runner: str, words: list[str]) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        name, has_value, _ = word.partition("=")
        if runner == "mocha":
            if _MOCHA_DROPPED.fullmatch(name):
                if not has_value:
                    next(rest, "")
            elif not _MOCHA_DROPPED_FLAGS.fullmatch(name):
                yield word
        elif re.fullmatch(_KEPT[runner], name):
            yield from [word] if has_value else [word, next(rest, "")]
        elif _KEPT_FLAGS.fullmatch(name):
            yield word


def _called(words: list[str], root: str) -> Suite | None:
    """The suite that one command of a script runs, whatever wraps the runner."""
    variables = dict(word.partition("=")[::2] for word in words if re.fullmatch(r"[A-Z_][A-Z\d_]*=[^$`]*", word))
    for at, word in enumerate(words):
        name, rest = re.sub(r"\.m?js$", "", word.rpartition("/")[2]), words[at + 1 :]
        if name in ("node", "tsx") and "--test" in rest:
            runner, start = "node", ["node", *["--import", "tsx"] * (name == "tsx")]
        elif name in _WRAPPERS and rest[:1] == ["test"]:
            runner, start = _WRAPPERS[name], [name, "test"]
        elif name in _PROGRAMS and rest[:1] != ["bench"]:
            runner, start = _PROGRAMS[name], [name.lstrip("_")]
            if "node" in words[:at] and (flags := list(_kept_options("node", words[:at]))):
                variables["NODE_OPTIONS"] = " ".join(flags)
        else:
            continue
        return Suite(root=root, runner=runner, arguments=(*start, *_kept_options(runner, rest)), variables=variables)
    return None


@lru_cache(maxsize=256)
def _scripted(root: str, manifest: File) -> list[Suite]:
    """Those that a package's scripts run, the plainest script first."""
    scripts, suites = table(package({"package.json": manifest}, ".").get("scripts")), []
    for name in sorted(scripts, key=lambda name: (name != "test", "unit" not in name, "test" not in name, len(name))):
        for command in re.split(r"&&|\|\|?|;", str(scripts[name])):
            with suppress(ValueError):
                suites.append(_called(shlex.split(command), root))
    return list(filter(None, suites))


def suite_of(tree: Tree, path: str) -> Suite | None:
    """By the nearest package that calls or configures a runner; failing that, one that depends on a runner."""
    declares, imported = _signs(tree[path])
    if not (declares or (imported and _NAMED.fullmatch(path))):
        return None
    folders = folders_above(tree, path)
    allowed = [imported] if imported else list(_CONFIGS)  # node:test has no globals, so its files import it

    def plain(folder: str, runner: str) -> Suite:
        return Suite(root=folder, runner=runner, arguments=(runner,))

    for folder in folders:
        found = [suite for suite in _scripted(folder, tree[join(folder, "package.json")]) if suite.runner in allowed]
        for runner in _CONFIGS.keys() & allowed if not found else ():
            if runner in package(tree, folder) or any(
                join(folder, _CONFIGS[runner] + s) in tree for s in _CONFIG_SUFFIXES
            ):
                found.append(plain(folder, runner))
        if found:
            return min(found, key=lambda suite: allowed.index(suite.runner))
    if imported == "node":
        return plain(next(iter(folders), "."), "node")
    return next((plain(f, r) for f in folders for r in allowed if r in _CONFIGS and r in dependencies(tree, f)), None)
