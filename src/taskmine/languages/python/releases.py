"""Choosing the Python version, and the releases of pytest and the build tools, that suit a commit's date."""

from collections.abc import Sequence
from datetime import date, timedelta

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from taskmine.sandbox.contract import version_key

_EARLY_RELEASES = {"3.6": date(2016, 12, 23), "3.7": date(2018, 6, 27)}
_WAIT_FOR_WHEELS = timedelta(days=120)  # about how long compiled packages take to support a new Python
_BETA_PERIOD = timedelta(days=150)  # about how long before its release a project may support a new Python
_WAIT_FOR_PYTEST = timedelta(days=30)
_LATER_TOOLS = timedelta(days=730)

# By this day every common build back end could make editable wheels, and setuptools still had all of pkg_resources.
_EARLIEST_BUILD_TOOLS = date(2022, 11, 1)
_EARLIEST_PYTEST = date(2019, 6, 20)  # pytest 4.6
_PYTEST_AND_ITS_DEPENDENCIES = (
    *("pytest", "pluggy", "py", "attrs", "iniconfig", "packaging", "pyparsing", "six", "wcwidth", "more-itertools"),
    *("importlib-metadata", "zipp", "typing-extensions", "toml", "tomli", "exceptiongroup"),
)


def release_date(python: str) -> date:
    """Return roughly when a Python version such as `3.11` came out. From 3.8 on, there is a release each October."""
    if python in _EARLY_RELEASES:
        return _EARLY_RELEASES[python]
    minor = version_key(python)[1]
    return date(2011 + minor, 10, 15)


def build_tools_date(as_of: date, python: str) -> date:
    """Return the cut-off date for releases of build tools such as setuptools.

    That is normally the commit's date, `as_of`. A later date is used if the tools of that day could not make editable
    wheels, or did not support the Python version `python`.
    """
    return max(as_of, _EARLIEST_BUILD_TOOLS, release_date(python) + _WAIT_FOR_WHEELS)


def later_dates(as_of: date, python: str, later_tools: bool) -> dict[str, date]:
    """Return a later cut-off date for each tool whose releases up to `as_of` are too old.

    Releases made after a package's cut-off date are not installed, and that date is normally `as_of`. But an old pytest
    or setuptools may not work with taskmine, or with the Python version `python`. If `later_tools` is true, the date
    for pytest and its dependencies moves two years further on.
    """
    pytest_date = max(_EARLIEST_PYTEST, release_date(python) + _WAIT_FOR_PYTEST)
    if later_tools:
        pytest_date = max(pytest_date, as_of) + _LATER_TOOLS
    dates = dict.fromkeys(_PYTEST_AND_ITS_DEPENDENCIES, pytest_date)
    dates |= dict.fromkeys(("setuptools", "wheel"), build_tools_date(as_of, python))
    dates["atomicwrites"] = date(2022, 7, 31)  # Every file of it was uploaded again in that month.
    return {name: day for name, day in dates.items() if day > as_of}


def allowed_pythons(available: Sequence[str], requires_python: Sequence[str]) -> list[str]:
    """Return the Python versions in `available` that satisfy every specifier in `requires_python`, oldest first.

    A version such as `3.8` counts if any of its patch releases does, so it satisfies `>=3.8.1`. A malformed specifier
    is ignored.
    """
    specifiers = SpecifierSet()
    for text in requires_python:
        try:
            specifiers &= SpecifierSet(text)
        except InvalidSpecifier:
            continue
    allowed = [python for python in available if any(f"{python}.{patch}" in specifiers for patch in range(30))]
    return sorted(allowed, key=version_key)


def python_of_the_day(pythons: Sequence[str], day: date, classified: Sequence[str]) -> str:
    """Return the newest version in `pythons` that a project could have used on `day`, or else the oldest version.

    A version counts from about four months after its release, when wheels are common. A version in `classified` counts
    from its beta, because the project's metadata claims to support that version. `pythons` must be sorted oldest first.
    """
    for python in reversed(pythons):
        if python in classified:
            usable_from = release_date(python) - _BETA_PERIOD
        else:
            usable_from = release_date(python) + _WAIT_FOR_WHEELS
        if usable_from <= day:
            return python
    return pythons[0]
