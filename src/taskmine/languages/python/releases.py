"""Which interpreter and which tools go with a date."""

from collections.abc import Sequence
from datetime import date, timedelta

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from taskmine.sandbox.backends import version_key

_RELEASED = {"3.6": date(2016, 12, 23), "3.7": date(2018, 6, 27)}
_WHEELS_FOLLOW = timedelta(days=120)  # about how long compiled packages take to support a new Python

# By this day every common build back end could make editable wheels, and setuptools still had all of pkg_resources.
BUILD_TOOLS_FLOOR = date(2022, 11, 1)
_PYTEST_FLOOR = date(2019, 6, 20)  # pytest 4.6
_PYTEST_AND_ITS_NEEDS = (
    *("pytest", "pluggy", "py", "attrs", "iniconfig", "packaging", "pyparsing", "six", "wcwidth", "more-itertools"),
    *("importlib-metadata", "zipp", "typing-extensions", "toml", "tomli", "exceptiongroup"),
)


def released(python: str) -> date:
    """From 3.8 on, there is a release each October."""
    return _RELEASED.get(python) or date(2011 + version_key(python)[1], 10, 15)


def build_tools_date(as_of: date, python: str) -> date:
    return max(as_of, BUILD_TOOLS_FLOOR, released(python) + _WHEELS_FOLLOW)


def exceptions(as_of: date, python: str, later_tools: bool) -> dict[str, date]:
    """The packages that are taken as of a later day than the commit's, because older ones cannot work here."""
    runner = max(_PYTEST_FLOOR, released(python) + timedelta(days=30))
    if later_tools:
        runner = max(runner, as_of) + timedelta(days=730)
    days = dict.fromkeys(_PYTEST_AND_ITS_NEEDS, runner)
    days |= dict.fromkeys(("setuptools", "wheel"), build_tools_date(as_of, python))
    days["atomicwrites"] = date(2022, 7, 31)  # every file of it was uploaded again in that month
    return {name: day for name, day in days.items() if day > as_of}


def allowed(available: Sequence[str], requires: Sequence[str]) -> list[str]:
    """The versions, oldest first, of which some patch release meets every `requires-python`."""
    specifiers = SpecifierSet()
    for text in requires:
        try:
            specifiers &= SpecifierSet(text)
        except InvalidSpecifier:
            continue
    fitting = (python for python in available if any(f"{python}.{patch}" in specifiers for patch in range(30)))
    return sorted(fitting, key=version_key)


def best(pythons: Sequence[str], as_of: date, classified: Sequence[str]) -> str:
    """The newest that was established at the date, or that the project by then claimed to support."""
    known = [p for p in pythons if released(p) + (timedelta(days=-150) if p in classified else _WHEELS_FOLLOW) <= as_of]
    return known[-1] if known else pythons[0]
