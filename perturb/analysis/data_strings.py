"""Finds the names that a string may stand for when code uses it as data: a key, an option, a route, a format."""

import re
from collections.abc import Iterator

from taskmine.perturb.analysis.templates import words_in_tags

# A string that is one key, path or command-line option: `user_id`, `a.b`, `--dry-run`, `-v --verbose`.
_KEY_OR_OPTION = re.compile(r"[-\w./;]+|-[-\w /]+")
_MAX_KEY_LENGTH = 100
# A named field: `%(size)s`, `{order.size}`, a route's `<int:size>`, `$size`, or a regular expression's `?P<size>`.
_FIELD = re.compile(r"%\((\w+)\)|\{([\w.\[\]]+)[!:}]|<(?:\w+:)?(\w+)>|\$\{?(\w+)|\?P<(\w+)")
# One placeholder with a fixed part before or after it: `visit_%s`, `{kind}_handler`.
_COMPUTED_NAME = re.compile(r"(?P<prefix>\w*[A-Za-z]_)?(?:%s|\{\w*\})(?P<suffix>_[A-Za-z]\w*)?")


def names_in_data(value: str) -> Iterator[str]:
    """Yield the names that a string may stand for, such as `dry_run` for `--dry-run` and `size` for `%(size)s`."""
    if len(value) < _MAX_KEY_LENGTH and _KEY_OR_OPTION.fullmatch(value):
        yield from _names_in_key(value)
    for groups in _FIELD.findall(value):
        yield from re.findall(r"\w+", "".join(groups))
    yield from words_in_tags(value)


def _names_in_key(value: str) -> Iterator[str]:
    """Yield the Python names that a key, a dotted path or a command-line option may stand for.

    `--dry-run` gives `dry_run`, `a.b` gives `a` and `b`, and `SIZE` gives `SIZE` and `size`. Names may be repeated.
    """
    is_file_path = "/" in value and not value.startswith("-")
    parts = [value] if is_file_path else re.split(r"[./; ]+", value)
    for part in parts:
        name = part.lstrip("-").replace("-", "_")
        yield name
        # A query's lookup, such as `author__name`, names one field after another.
        yield from name.split("__")
        if name.isupper():
            yield name.lower()


def name_pattern(value: str) -> str | None:
    """Return the pattern of the names that the format string `value` builds, or None if it does not build names.

    `visit_%s` and `visit_{kind}` both give `visit_{}`.
    """
    match = _COMPUTED_NAME.fullmatch(value)
    if not match or not any(match.groups()):
        return None
    return "{}".join(match.groups(default=""))
