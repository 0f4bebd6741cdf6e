"""Reading the programs and data that are installed with taskmine."""

from functools import cache
from importlib.resources import files


@cache
def read_resource(path: str) -> bytes:
    """Return the content of a file that is installed with taskmine. `path` is relative to the `taskmine` package."""
    return files("taskmine").joinpath(path).read_bytes()
