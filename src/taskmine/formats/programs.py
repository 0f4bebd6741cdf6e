"""Packing the programs in `carried/` into an export, and the shell commands that start them there."""

import shlex
from functools import cache

from taskmine.core.portable_modules import sources_with_imports
from taskmine.core.tree import File, Tree
from taskmine.formats.carried.layout import PRIVATE_FOLDER

_PACKAGE = "taskmine.formats.carried"


@cache
def program_files(program: str) -> Tree:
    """Return the source files of a carried program and of every module of ours that it imports, byte for byte."""
    sources = sources_with_imports(f"{_PACKAGE}.{program}")
    return {f"{module.replace('.', '/')}.py": File.of(source) for module, source in sources.items()}


def program_command(program: str, *arguments: str) -> str:
    """Return the shell command that runs a carried program, unaffected by the project's variables and packages."""
    return f"cd {PRIVATE_FOLDER} && LC_ALL=C.UTF-8 python3 -BES -m {_PACKAGE}.{program} {shlex.join(arguments)}"


def as_lines(*texts: str) -> bytes:
    """Return the content of a text file that has these lines."""
    return "".join(f"{text}\n" for text in texts).encode()
