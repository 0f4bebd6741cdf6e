"""Asking git which paths a set of .gitignore files ignores."""

import os
import subprocess
import tempfile
from typing import Iterable, Mapping, Sequence, Set

# The answer must not depend on the user's own ignore file, or on how the host's file system treats names.
_GIT = ["git", "-c", "core.excludesFile=/dev/null", "-c", "core.ignoreCase=false", "-c", "core.precomposeUnicode=false"]


class IgnoreCheckFailed(Exception):
    """Raised when git cannot be run, or fails, while checking which paths are ignored."""


def ignored_paths(ignore_files: Mapping[str, bytes], paths: Iterable[str]) -> Set[str]:
    """Return the members of `paths` that git would ignore.

    `ignore_files` maps the path of each .gitignore file to its content. Git runs in a temporary repository that holds
    only copies of those files. It therefore never reads the original .git folder, whose settings could run a program.
    Nor does it read the user's settings or a parent folder's ignore files. Raises IgnoreCheckFailed if git fails.
    """
    # Without the leading `./`, git would take a name that starts with a colon for a pathspec with options.
    questions = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
    if not ignore_files or not questions:
        return set()
    try:
        with tempfile.TemporaryDirectory() as folder:
            _run_git(folder, ["init", "--quiet", "--template="])
            for path, content in ignore_files.items():
                copy = os.path.join(folder, path)
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                with open(copy, "wb") as stream:
                    stream.write(content)
            answers = _run_git(folder, ["check-ignore", "--no-index", "--stdin", "-z"], questions)
    except OSError as error:
        raise IgnoreCheckFailed(str(error)) from None
    return {os.fsdecode(answer[len(b"./") :]) for answer in answers.split(b"\0") if answer}


def _run_git(folder: str, arguments: Sequence[str], given: bytes = b"") -> bytes:
    """Run git in `folder` with `given` as its standard input, and return its output.

    The user's and the system's git settings are not read. Raises IgnoreCheckFailed unless git exits with 0 or 1.
    """
    done = subprocess.run(
        [*_GIT, *arguments],
        cwd=folder,
        env={"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"},
        input=given,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    if done.returncode not in (0, 1):  # With 1, check-ignore says that nothing is ignored.
        raise IgnoreCheckFailed(done.stderr.decode("utf-8", "replace"))
    return done.stdout
