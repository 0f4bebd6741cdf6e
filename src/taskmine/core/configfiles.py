"""Reading a repository's TOML and INI files. One that does not parse declares nothing."""

import configparser
from functools import lru_cache
from typing import Any

import tomli

from taskmine.core.tree import File


@lru_cache(maxsize=128)
def toml(file: File | None) -> dict[str, Any]:
    try:
        return tomli.loads(file.text()) if file else {}
    except tomli.TOMLDecodeError:
        return {}


@lru_cache(maxsize=128)
def ini(file: File | None) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string(file.text() if file else "")
    except (configparser.Error, AttributeError):
        return {}
    return {section: dict(parser[section]) for section in parser.sections()}


def table(data: object, *keys: str) -> dict[str, Any]:
    """The table at a path of keys, or an empty one."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def lines(value: object) -> list[str]:
    """The strings of a TOML list, or the lines of an INI value."""
    items = value.splitlines() if isinstance(value, str) else value if isinstance(value, list) else []
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def words(value: object) -> list[str]:
    return [word for line in lines(value) for word in line.replace(",", " ").split()]
