"""Lenient reading of other tools' TOML and INI files, such as `pyproject.toml` and `setup.cfg`.

Old commits can hold broken files, so a file that does not parse, or a value of the wrong type, is treated as empty.
"""

import configparser
from functools import lru_cache
from typing import Any

import tomli

from taskmine.core.tree import File


@lru_cache(maxsize=128)
def toml(file: File | None) -> dict[str, Any]:
    """Parse a TOML file; a missing or invalid file gives an empty dict. The result is cached, so do not change it."""
    if file is None:
        return {}
    try:
        return tomli.loads(file.text())
    except tomli.TOMLDecodeError:
        return {}


@lru_cache(maxsize=128)
def ini(file: File | None) -> dict[str, Any]:
    """Parse an INI file into a dict for each section; a missing or invalid file gives an empty dict.

    The result is cached, so do not change it.
    """
    if file is None:
        return {}
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string(file.text())
    # configparser raises AttributeError when an indented line follows a key that has no value.
    except (configparser.Error, AttributeError):
        return {}
    return {section: dict(parser[section]) for section in parser.sections()}


def table(data: object, *keys: str) -> dict[str, Any]:
    """Return the nested dict that `keys` lead to: `table(data, "tool", "uv")` gives `data["tool"]["uv"]`.

    Return an empty dict if a key is missing or its value is not a dict.
    """
    for key in keys:
        if not isinstance(data, dict):
            return {}
        data = data.get(key)
    return data if isinstance(data, dict) else {}


def lines(value: object) -> list[str]:
    """Return the strings of a TOML list, or the lines of an INI value, stripped and without the blank ones."""
    if isinstance(value, str):
        value = value.splitlines()
    if not isinstance(value, list):
        return []
    return [item.strip() for item in value if isinstance(item, str) and item.strip()]


def words(value: object) -> list[str]:
    """Split a TOML list or an INI value into words, at commas and white space."""
    return " ".join(lines(value)).replace(",", " ").split()
