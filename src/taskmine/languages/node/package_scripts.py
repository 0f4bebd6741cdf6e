"""Reading the scripts in a package.json to learn how the project calls its test runner."""

import re
import shlex
from functools import lru_cache

from taskmine.core.configfiles import table
from taskmine.core.tree import File
from taskmine.languages.node.packages import parse_package
from taskmine.languages.recipe import Suite

_RUNNER_OF_PROGRAM = {"vitest": "vitest", "jest": "jest", "mocha": "mocha", "_mocha": "mocha", "ts-mocha": "mocha"}
# These programs start a runner when their first argument is `test`.
_RUNNER_OF_WRAPPER = {"react-scripts": "jest", "craco": "jest", "tsdx": "jest"}
# An example is `NODE_ENV=test`. A value that the shell would compute does not match.
_ASSIGNMENT = re.compile(r"(?P<name>[A-Z_][A-Z\d_]*)=(?P<value>[^$`]*)")

# Only options that say how tests are found and loaded are kept. taskmine decides how tests are run and reported.
# An option takes a value, and a flag does not.
_KEPT_OPTIONS = {
    "jest": re.compile(r"-c|--(config|env|testEnvironment|rootDir|testTimeout)"),
    "vitest": re.compile(r"-[cr]|--(config|root|dir|environment|project|mode|pool)"),
    "node": re.compile(r"-[rC]|--(require|import|loader|experimental-loader|conditions|env-file)"),
}
_KEPT_FLAGS = re.compile(r"--(globals|dom|expose[-_]gc|no-warnings|experimental-(?!test-coverage|loader)[\w-]+)")
# For Mocha, every argument is kept but these.
_DROPPED_MOCHA_OPTIONS = re.compile(r"-[ROj]|--(reporter|reporter-options?|jobs)")
_DROPPED_MOCHA_FLAGS = re.compile(r"--?(w|watch|b|bail|p|parallel|forbid-only|forbid-pending)")


@lru_cache(maxsize=256)
def suites_in_scripts(root: str, package_json: File) -> tuple[Suite, ...]:
    """Return a `Suite` for each command in a package.json's `scripts` that runs a known test runner.

    `root` is the package's folder. Commands from the scripts most likely to run the unit tests come first, starting
    with the script called `test`.
    """
    scripts = table(parse_package(package_json), "scripts")
    suites = []
    for name in sorted(scripts, key=_script_rank):
        for command in re.split(r"&&|\|\|?|;", str(scripts[name])):
            try:
                words = shlex.split(command)
            except ValueError:  # A quotation is not closed.
                continue
            if suite := _suite_of_command(words, root):
                suites.append(suite)
    return tuple(suites)


def _script_rank(name: str) -> tuple[bool, bool, bool, int]:
    """Return a sort key that puts the package.json script most likely to run the unit tests first.

    The order is `test` itself, then names that contain `unit`, then names that contain `test`, then the rest. Ties go
    to the shorter name.
    """
    return (name != "test", "unit" not in name, "test" not in name, len(name))


def _suite_of_command(words: list[str], root: str) -> Suite | None:
    """Return a `Suite` with the test runner, options and variables of one shell command, or None if it runs no runner.

    `words` is the command split into words, and `root` is its package's folder. The runner need not be the first word:
    `cross-env NODE_ENV=test nyc mocha` is recognised as Mocha.
    """
    assignments = [_ASSIGNMENT.fullmatch(word) for word in words]
    variables = {found["name"]: found["value"] for found in assignments if found}
    for position, word in enumerate(words):
        program = re.sub(r"\.m?js$", "", word.rpartition("/")[2])  # `node_modules/jest/bin/jest.js` gives `jest`.
        before = words[:position]
        after = words[position + 1 :]
        if program in ("node", "tsx") and "--test" in after:
            runner = "node"
            command = ["node", "--import", "tsx"] if program == "tsx" else ["node"]
        elif program in _RUNNER_OF_WRAPPER and after[:1] == ["test"]:
            runner = _RUNNER_OF_WRAPPER[program]
            command = [program, "test"]
        elif program in _RUNNER_OF_PROGRAM and after[:1] != ["bench"]:
            runner = _RUNNER_OF_PROGRAM[program]
            command = [program.lstrip("_")]
            node_options = _kept_arguments("node", before) if "node" in before else []
            if node_options:
                variables["NODE_OPTIONS"] = " ".join(node_options)
        else:
            continue
        arguments = (*command, *_kept_arguments(runner, after))
        return Suite(root=root, runner=runner, arguments=arguments, variables=variables)
    return None


def _kept_arguments(runner: str, arguments: list[str]) -> list[str]:
    """Return the command-line arguments that tell the test runner `runner` how to find and load tests.

    For Mocha, every argument is returned except a known few, such as `--reporter` and `--watch`.
    """
    if runner == "mocha":
        return _kept_mocha_arguments(arguments)
    kept = []
    remaining = iter(arguments)
    for argument in remaining:
        name = argument.partition("=")[0]
        if _KEPT_OPTIONS[runner].fullmatch(name):
            kept.append(argument)
            if "=" not in argument:
                kept.append(next(remaining, ""))
        elif _KEPT_FLAGS.fullmatch(name):
            kept.append(argument)
    return kept


def _kept_mocha_arguments(arguments: list[str]) -> list[str]:
    kept = []
    remaining = iter(arguments)
    for argument in remaining:
        name = argument.partition("=")[0]
        if _DROPPED_MOCHA_OPTIONS.fullmatch(name):
            if "=" not in argument:
                next(remaining, "")  # The option's value goes with it.
        elif not _DROPPED_MOCHA_FLAGS.fullmatch(name):
            kept.append(argument)
    return kept
