"""Reading the errors and skip reasons of a Python test run for signs of what its environment lacks."""

import re
from collections.abc import Collection, Iterable, Mapping

from packaging.utils import canonicalize_name

from taskmine.core.configfiles import words

# Each well-known test tool, with what the error of a run says when the suite needs the tool and lacks it.
_SIGNS_OF_MISSING_TOOLS = {
    "pytest": r"No module named '?_?pytest\b(?!_)",
    "pytest-cov": r"(?<![\w-])--(no-)?cov\b",
    "pytest-xdist": r"unrecognized arguments:.* (-n|--dist|--numprocesses)|fixture 'worker_id'",
    "pytest-timeout": r"unrecognized arguments:.* --timeout|config option: timeout|'timeout' not found in `markers`",
    "pytest-mock": r"fixture 'mocker' not found|No module named 'pytest_mock'",
    "pytest-asyncio": r"config option: asyncio_|'asyncio' not found in `markers`|No module named 'pytest_asyncio'|"
    r"async def function(s are not natively supported| and no async plugin)",
    "pytest-django": r"config option: (?i:DJANGO_SETTINGS_MODULE)|fixture '(db|rf|settings|admin_client)' not found",
    "pytest-env": r"config option: env\b",
    "pytest-subtests": r"fixture 'subtests' not found",
    "mock": r"No module named 'mock'",
    "hypothesis": r"No module named 'hypothesis'",
    "freezegun": r"No module named 'freezegun'",
    "nose": r"No module named 'nose'",
    "setuptools": r"No module named '(pkg_resources|setuptools|distutils)'",
}
# Each Python version, with the errors that later versions raise for code that uses something since removed.
_SIGNS_OF_OLD_CODE = {
    "3.6": r"\basync\b.*\n.*\^\n.*SyntaxError",
    "3.7": r"module 'time' has no attribute 'clock'|required field \"type_ignores\"|\(got type bytes\)",
    "3.9": r"from 'collections'|module 'collections' has no attribute",
    "3.10": r"module 'inspect' has no attribute '(getargspec|formatargspec)'|'asyncio' has no attribute 'coroutine'",
    "3.11": r"No module named '(imp|asyncore|smtpd|[\w.]*six\.moves)'|has no attribute '(ImpImporter|assertEquals)'",
    "3.12": r"No module named '(cgi|imghdr|pipes|crypt|telnetlib|lib2to3|audioop)'",
    "3.13": r"module 'ast' has no attribute '(Str|Num)'",
}
# Python's "No module named 'yaml'", or "could not import 'yaml'" from pytest.importorskip.
_MISSING_MODULE = re.compile(r"""(?:No module named|could not import) ['"]([\w.]+)['"]""")
_MISSING_PLUGIN = re.compile(r"fixture '\w+' not found|unrecognized arguments")
_NO_SERVER = re.compile(r"Connection refused|Is the server running|Can't connect to")
# A frame as Python prints it, `File "a.py", line 3, in f`, or as pytest does, `a.py:3: in f`.
_FRAME = re.compile(r'(?m)^ *File "([^"]+)", line \d+, in (\S+)|^(\S+\.py):\d+: in (\S+)')
# The minor version in "needs Python 3.12", "py312 only" or "3.12+".
_PYTHON_MINOR = re.compile(r"(?i)(?:py(?:thon)?\D{0,12}3[., ]*|\b3\.)(\d+)")
# A word that could be a package's name, such as `pytest-mock` or `ruamel.yaml`.
_POSSIBLE_NAME = re.compile(r"\w[\w-]*(?:\.\w+)*")


def missing_modules(errors: Iterable[str]) -> list[str]:
    """Return the dotted names of the modules that the errors say could not be found, each once."""
    modules = []
    for error in errors:
        modules += _MISSING_MODULE.findall(error)
    return list(dict.fromkeys(modules))


def missing_tools(errors: Collection[str]) -> list[str]:
    """Return the well-known test tools, such as pytest-mock, that the errors show to be missing."""
    return [tool for tool, sign in _SIGNS_OF_MISSING_TOOLS.items() if _any_matches(sign, errors)]


def tools_for_options(options: Mapping[str, object]) -> list[str]:
    """Return the pytest plug-ins that a project's pytest options need: `--cov` in `addopts` gives `pytest-cov`.

    Without those plug-ins, pytest would stop with an error or silently ignore the option.
    """
    # The options are worded as the errors that pytest would give for them, so that one table of signs serves both.
    errors = [f"unrecognized arguments: {' '.join(words(options.get('addopts')))}"]
    errors += [f"config option: {name}" for name in options]
    return missing_tools(errors)


def lacks_a_plugin(errors: Collection[str]) -> bool:
    """Return whether pytest met a fixture or an argument that it does not know, which a plug-in might supply."""
    return any(_MISSING_PLUGIN.search(error) for error in errors)


def lacks_a_server(errors: Collection[str]) -> bool:
    """Return whether there are errors, and all of them are failures to connect to a server."""
    return bool(errors) and all(_NO_SERVER.search(error) for error in errors)


def maximum_python(errors: Collection[str]) -> str | None:
    """Return the newest Python version that would avoid an error about a removed feature of Python.

    For example, "No module named 'imp'" gives `3.11`. Returns None if `errors` show no such feature.
    """
    for python, sign in _SIGNS_OF_OLD_CODE.items():
        if _any_matches(sign, errors):
            return python
    return None


def mentioned_python(text: str) -> str | None:
    """Return the first Python version, such as `3.12`, that a message names, or None if it names none."""
    found = _PYTHON_MINOR.search(text)
    return f"3.{found[1]}" if found else None


def mentioned_packages(text: str, names: Iterable[str]) -> list[str]:
    """Return the package names from `names` that occur in `text` as whole words, in order of first occurrence.

    `names` must be normalized, so `foo-bar` is found in a text that says `Foo_Bar`.
    """
    wanted = set(names)
    candidates = dict.fromkeys(canonicalize_name(word) for word in _POSSIBLE_NAME.findall(text))
    return [name for name in candidates if name in wanted]


def unimportable_package(error: str) -> str | None:
    """Return the import name of the third-party package that crashed on import, according to the traceback `error`.

    Returns None unless the traceback's last frame is module-level code in site-packages.
    """
    frames = list(_FRAME.finditer(error))
    if not frames:
        return None
    path, function = (group for group in frames[-1].groups() if group)
    installed = re.search(r"/site-packages/(\w+)", path)
    return installed[1] if installed and function == "<module>" else None


def _any_matches(pattern: str, errors: Collection[str]) -> bool:
    return any(re.search(pattern, error) for error in errors)
