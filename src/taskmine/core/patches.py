"""Making and applying patches between trees (mappings from paths to files), by running git in temporary folders.

Patches are bytes throughout, because the files in them may have any encoding.
"""

import codecs
import os
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from taskmine.core.errors import InputError, MachineryError, one_line
from taskmine.core.tree import (
    MTIME,
    File,
    Tree,
    ancestors,
    differing_paths,
    is_safe,
    prefix_paths,
    read_folder,
    write_folder,
)

MAX_PATCH_BYTES = 256 << 20


class DidNotApply(Exception):
    """The error for a patch that cannot be applied to the given files. The message says why, usually in git's words."""


def make_patch(old: Tree, new: Tree) -> bytes:
    """Return a git patch, binary files included, that turns `old` into `new`. It is empty if they are equal."""
    paths = differing_paths(old, new)
    if not paths:
        return b""
    with tempfile.TemporaryDirectory() as folder:
        _create_repository(folder, _commit_stream(b"old", old, paths) + _commit_stream(b"new", new, paths))
        return _git_output(folder, "diff-tree", "-p", "--binary", "--no-renames", "old", "new")


def git_folder(tree: Tree) -> Tree:
    """Return the `.git/...` files of a new git repository whose only commit holds the files of `tree`.

    The repository is made on the host because a sandbox's image need not have git.
    """
    with tempfile.TemporaryDirectory() as folder:
        _create_repository(folder, _commit_stream(b"main", tree, tree))
        _git_output(folder, "read-tree", "main")
        with open(f"{folder}/.git/config", "a") as config:
            config.write("[user]\nname = agent\nemail = agent@localhost\n")
        return prefix_paths(".git", _read_into_memory(Path(folder, ".git")))


def apply_patch(tree: Tree, patch: bytes) -> Tree:
    """Return the files of `tree` with `patch` applied. `tree` itself is not changed.

    The patch must apply exactly as written: it is never matched loosely or reversed, and may not touch paths outside
    the tree. Raises DidNotApply if it does not apply, and InputError if it is larger than `MAX_PATCH_BYTES`.
    """
    if len(patch) > MAX_PATCH_BYTES:
        raise InputError(f"The patch is over the limit of {MAX_PATCH_BYTES >> 20} MB; grade a folder with --dir.")
    if not patch.strip():
        return tree
    # An editor may have added a byte order mark or dropped the last line break, and git accepts neither.
    patch = patch.removeprefix(codecs.BOM_UTF8)
    if not patch.endswith(b"\n"):
        patch += b"\n"

    with tempfile.TemporaryDirectory() as folder:
        # For speed, git is given only the files that the patch names, and any file or link that stands where the
        # patch expects a folder.
        named = _paths_in_patch(folder, patch)
        involved = named.union(*map(ancestors, named))
        write_folder({path: tree[path] for path in involved & tree.keys()}, Path(folder))
        _git_apply(folder, patch)
        patched = _read_into_memory(Path(folder))

    result = {path: file for path, file in tree.items() if path not in involved} | patched
    # Git did not see the other files, so it cannot have noticed a new file in the place of one of their folders.
    clashes = patched.keys() & set().union(*map(ancestors, result))
    if clashes:
        raise DidNotApply(f"{min(clashes)} is a folder")
    return result


def _paths_in_patch(folder: str, patch: bytes) -> set[str]:
    """Return every path that a patch touches, by running git in the temporary folder `folder`.

    Raises DidNotApply if the patch is malformed, or if a path is unsafe, such as `../x` or `.git/config`.
    """
    # A listing gives only the new name of a renamed file. The listing of the reversed patch gives the old name.
    listing = _git_apply(folder, patch, "--numstat", "-z") + _git_apply(folder, patch, "--numstat", "-z", "--reverse")
    paths = {os.fsdecode(entry.split(b"\t", 2)[-1]) for entry in listing.split(b"\0") if entry}
    for path in sorted(paths):
        if not is_safe(path):
            raise DidNotApply(f"{path} is outside the work tree")
    return paths


def _read_into_memory(folder: Path) -> dict[str, File]:
    """Return a dict of a folder's files by path, with their content in memory so that the folder can be deleted."""
    return {path: file.copy_into_memory() for path, file in read_folder(folder).items()}


def _commit_stream(branch: bytes, tree: Tree, paths: Iterable[str]) -> bytes:
    """Return the input for `git fast-import` that makes one commit on `branch`.

    The commit holds the files of `tree` that are listed in `paths`. Paths that `tree` lacks are skipped.
    """
    commands = [b"commit refs/heads/%s\ncommitter taskmine <> %d +0000\ndata 5\nStart\n" % (branch, MTIME)]
    for path in paths:
        if path not in tree:
            continue
        # Every byte is written as an octal escape, which is safe for any file name.
        quoted_path = b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
        data = tree[path].read()
        commands.append(b'M %o inline "%s"\ndata %d\n%s\n' % (tree[path].mode, quoted_path, len(data), data))
    return b"".join(commands)


def _create_repository(folder: str, commit_stream: bytes) -> None:
    _git_output(folder, "init", "--quiet", "--template=", "--initial-branch=main")
    _git_output(
        folder, "-c", "core.fsync=none", "-c", "pack.compression=1", "fast-import", "--quiet", stdin=commit_stream
    )


def _git_apply(folder: str, patch: bytes, *options: str) -> bytes:
    """Run `git apply` on a patch and return its output. Raises DidNotApply if git refuses."""
    process = _run_git(folder, "apply", "--whitespace=nowarn", *options, stdin=patch)
    if process.returncode:
        raise DidNotApply(one_line(process.stderr.decode(errors="replace")))
    return process.stdout


def _git_output(folder: str, *arguments: str, stdin: bytes = b"") -> bytes:
    """Run a git command that ought to succeed, and return its output. Raises MachineryError if it fails."""
    process = _run_git(folder, *arguments, stdin=stdin)
    if process.returncode:
        raise MachineryError(f"git failed on a task's files ({one_line(process.stderr.decode(errors='replace'))}).")
    return process.stdout


def _run_git(folder: str, *arguments: str, stdin: bytes) -> subprocess.CompletedProcess[bytes]:
    """Run git in a folder, with none of the user's settings and without finding any repository above that folder."""
    variables = {
        "PATH": os.environ.get("PATH", os.defpath),
        "LC_ALL": "C",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": os.path.dirname(os.path.realpath(folder)),
    }
    return subprocess.run(["git", *arguments], cwd=folder, input=stdin, env=variables, capture_output=True, check=False)
