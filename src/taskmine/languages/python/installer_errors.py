"""Reading uv's output to learn why packages could not be resolved or installed."""

import re

from taskmine.core.errors import last_error, one_line
from taskmine.languages.python.dependencies.requirements import name_of

# An example is "Failed to download and build `lxml==4.2.0`".
_FAILED_BUILD = re.compile(r"Failed to (?:download and )?build `(?P<requirement>[^`]+)`")
# The resolver's explanation, "Because a depends on b ...", up to a blank line or a hint.
_CONFLICT = re.compile(r"(?s)(?:Because|because) .*?(?=\n\s*\n|\n\s*hint:|$)")
# An example is "calc-1.0-py3-none-any.whl is missing an upload date".
_NO_UPLOAD_DATE = re.compile(r"([\w.-]+?)-\d\S* is missing an upload date")


def installer_error_summary(output: str) -> str:
    """Return, as one line, the part of an installer's or a build's output that says what went wrong."""
    for pattern in (_FAILED_BUILD, _CONFLICT):
        if found := pattern.search(output):
            return one_line(found[0])
    return one_line(last_error(output)) or "no message"


def unbuildable_package(output: str) -> str | None:
    """Return the name of the package that uv failed to build from source, or None if that was not the failure."""
    found = _FAILED_BUILD.search(output)
    return name_of(found["requirement"]) if found else None


def minimum_python(output: str) -> str | None:
    """Return the minimum Python version, such as `3.9`, that uv's error output says a package requires.

    Returns None if the output does not complain about the Python version.
    """
    found = re.search(r"does not satisfy Python>=(3\.\d+)", output)
    return found[1] if found else None


def undated_packages(output: str) -> set[str]:
    """Return the packages that uv could not select by date, because their index gives no upload dates."""
    return {name_of(name) for name in _NO_UPLOAD_DATE.findall(output)}
