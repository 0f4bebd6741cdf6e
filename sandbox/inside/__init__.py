"""Programs that run inside a sandbox. Each needs only Python 3.6 and imports nothing of ours."""

from functools import cache
from importlib.resources import files


@cache
def source(name: str) -> bytes:
    return files(__name__).joinpath(name).read_bytes()
