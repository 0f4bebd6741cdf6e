"""Collecting the source of the programs that run inside exported images, and making the commands that start them.

The programs themselves are in the `carried/` package.
"""

import shlex
from functools import cache

from taskmine.core.portable_modules import sources_with_imports
from taskmine.core.tree import File, Tree
from taskmine.formats.carried.layout import PRIVATE_FOLDER

_PACKAGE = "taskmine.formats.carried"


@cache
def program_files(program: str) -> Tree:
    """Return the source files to copy into an exported image so that `program` can run there.

    `program` names a module in `taskmine.formats.carried`, such as "verifier". The result maps paths to the unaltered
    source of that module and of every taskmine module that it imports.
    """
    sources = sources_with_imports(f"{_PACKAGE}.{program}")
    return {f"{module.replace('.', '/')}.py": File.of(source) for module, source in sources.items()}


def program_command(program: str, *arguments: str) -> str:
    """Return the shell command that runs one of taskmine's programs, such as "verifier", inside an exported image.

    Python is started so that it ignores the project's PYTHON* variables and installed packages.
    """
    return f"cd {PRIVATE_FOLDER} && LC_ALL=C.UTF-8 python3 -BES -m {_PACKAGE}.{program} {shlex.join(arguments)}"


def as_lines(*texts: str) -> bytes:
    """Return the content of a text file that has these lines."""
    return "".join(f"{text}\n" for text in texts).encode()
