"""Reading why tests did not run, and naming the package that would help.

A package is only ever named if the repository declares it somewhere or it is on the short list of test tools. An
import name alone proves nothing: on a public index it may belong to a stranger.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from packaging.utils import canonicalize_name

from taskmine.core.configfiles import words
from taskmine.core.errors import last_error, one_line

# Each tool, with the signs that a suite needs it: in the error of a run without it.
TEST_TOOLS = {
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
# Import names that cannot be worked out from the package's name.
_PROVIDERS = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "mysqldb": "mysqlclient",
    "pil": "pillow",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "rest-framework": "djangorestframework",
    "grpc": "grpcio",
    "google": "protobuf",
    "crypto": "pycryptodome",
    "dns": "dnspython",
    "git": "gitpython",
}
# Signs that code is older than its interpreter, with the last Python that it may run on.
_OUTGROWN = {
    "3.6": r"\basync\b.*\n.*\^\n.*SyntaxError",
    "3.7": r"module 'time' has no attribute 'clock'|required field \"type_ignores\"|\(got type bytes\)",
    "3.9": r"from 'collections'|module 'collections' has no attribute",
    "3.10": r"module 'inspect' has no attribute '(getargspec|formatargspec)'|'asyncio' has no attribute 'coroutine'",
    "3.11": r"No module named '(imp|asyncore|smtpd|[\w.]*six\.moves)'|has no attribute '(ImpImporter|assertEquals)'",
    "3.12": r"No module named '(cgi|imghdr|pipes|crypt|telnetlib|lib2to3|audioop)'",
    "3.13": r"module 'ast' has no attribute '(Str|Num)'",
}
_AFFIXES = re.compile(r"^(python-|py-?|django-|flask-|pytest-)|(-python|-?py|-binary|-headless|s)$")


def missing_modules(errors: Iterable[str]) -> list[str]:
    found = (re.findall(r"""(?:No module named|could not import) ['"]([\w.]+)['"]""", error) for error in errors)
    return list(dict.fromkeys(name for names in found for name in names))


def missing_tools(errors: Collection[str]) -> list[str]:
    return [tool for tool, sign in TEST_TOOLS.items() if any(re.search(sign, error) for error in errors)]


def tools_for(settings: Mapping[str, object]) -> list[str]:
    """The plug-ins that pytest's settings call for. Without them it would stop, or pass over a setting in silence."""
    options = f"unrecognized arguments: {' '.join(words(settings.get('addopts')))}"
    return missing_tools([options, *(f"config option: {name}" for name in settings)])


def outgrown(errors: Collection[str]) -> str | None:
    return next((last for last, sign in _OUTGROWN.items() if any(re.search(sign, error) for error in errors)), None)


def broken_package(error: str) -> str | None:
    """The installed package in which a traceback ends, if the project's own code was only importing it."""
    frames = re.findall(r'(?m)^ *File "([^"]+)", line \d+, in (\S+)|^(\S+\.py):\d+: in (\S+)', error)
    path, function = (frames[-1][0] or frames[-1][2], frames[-1][1] or frames[-1][3]) if frames else ("", "")
    found = re.search(r"/site-packages/(\w+)", path)
    return found[1] if found and function == "<module>" else None


def provider(module: str, declared: Collection[str]) -> str | None:
    """The declared package that an import name most likely comes from."""
    dotted, top = canonicalize_name(module), canonicalize_name(module.partition(".")[0])
    for exact in (dotted, top, _PROVIDERS.get(top)):
        if exact in declared:
            return exact
    forms = {top.replace("-", ""), _AFFIXES.sub("", top).replace("-", "")}
    return min((name for name in declared if _AFFIXES.sub("", name).replace("-", "") in forms), default=None)


def mentioned(text: str, names: Iterable[str]) -> list[str]:
    """The package names that a message holds as whole words, in the order in which it first names them."""
    wanted = set(names)
    return [
        name
        for name in dict.fromkeys(map(canonicalize_name, re.findall(r"\w[\w-]*(?:\.\w+)*", text)))
        if name in wanted
    ]


def unbuildable(output: str) -> str | None:
    found = re.search(r"Failed to (?:download and )?build `([\w.-]+)", output)
    return canonicalize_name(found[1]) if found else None


def installer_error_summary(output: str) -> str:
    """The part of a tool's output that says what went wrong."""
    for pattern in (
        r"Failed to (?:download and )?build `[^`]+`",
        r"(?s)(?:Because|because) .*?(?=\n\s*\n|\n\s*hint:|$)",
    ):
        if found := re.search(pattern, output):
            return one_line(found[0])
    return one_line(last_error(output)) or "no message"
