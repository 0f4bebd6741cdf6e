"""Patches between trees, made and applied by git in scratch folders. They stay bytes throughout."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from taskmine.core.errors import InputError, MachineryError, one_line
from taskmine.core.tree import MTIME, Tree, ancestors, changed, is_safe, read_folder, write_folder

MAX_PATCH_BYTES = 256 << 20


class DidNotApply(Exception):
    pass


def _git(folder: str, *arguments: str, given: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    """Git with none of the user's settings, and blind to any repository above the folder."""
    variables = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
    variables["GIT_CEILING_DIRECTORIES"] = os.path.dirname(os.path.realpath(folder))
    return subprocess.run(["git", *arguments], cwd=folder, input=given, env=variables, capture_output=True, check=False)


def _commit(branch: bytes, tree: Tree, paths: Iterable[str]) -> Iterator[bytes]:
    yield b"commit refs/heads/%s\ncommitter taskmine <> %d +0000\ndata 5\nStart\n" % (branch, MTIME)
    for path in filter(tree.__contains__, paths):
        quoted, data = b"".join(b"\\%03o" % byte for byte in os.fsencode(path)), tree[path].read()
        yield b'M %o inline "%s"\ndata %d\n%s\n' % (tree[path].mode, quoted, len(data), data)


def _import_and(folder: str, commits: Iterable[bytes], *command: str) -> bytes:
    for arguments, given in (
        (("init", "--quiet", "--template=", "--initial-branch=main"), b""),
        (("-c", "core.fsync=none", "-c", "pack.compression=1", "fast-import", "--quiet"), b"".join(commits)),
        (command, b""),
    ):
        if (done := _git(folder, *arguments, given=given)).returncode:
            raise MachineryError(f"git failed on a task's files ({one_line(done.stderr.decode(errors='replace'))}).")
    return done.stdout


def make_patch(old: Tree, new: Tree) -> bytes:
    if not (paths := changed(old, new)):
        return b""
    commits = [*_commit(b"old", old, paths), *_commit(b"new", new, paths)]
    with tempfile.TemporaryDirectory() as folder:
        return _import_and(folder, commits, "diff-tree", "-p", "--binary", "--no-renames", "old", "new")


def git_folder(tree: Tree) -> Tree:
    """The `.git` of a new repository whose one commit is this tree. A sandbox's image need not have git."""
    with tempfile.TemporaryDirectory() as folder:
        _import_and(folder, _commit(b"main", tree, tree), "read-tree", "main")
        with open(f"{folder}/.git/config", "a") as settings:
            settings.write("[user]\nname = agent\nemail = agent@localhost\n")
        return {f".git/{path}": file.held() for path, file in read_folder(Path(folder, ".git")).items()}


def apply_patch(tree: Tree, patch: bytes) -> Tree:
    """Exactly as written: never with fuzz, never reversed, and never outside the tree."""
    if len(patch) > MAX_PATCH_BYTES:
        raise InputError(f"The patch is over the limit of {MAX_PATCH_BYTES >> 20} MB; grade a folder with --dir.")
    if not patch.strip():
        return tree
    patch = patch.removeprefix(b"\xef\xbb\xbf") + (b"" if patch.endswith(b"\n") else b"\n")
    with tempfile.TemporaryDirectory() as folder:

        def git_apply(*options: str) -> bytes:
            done = _git(folder, "apply", "--whitespace=nowarn", *options, given=patch)
            if done.returncode:
                raise DidNotApply(one_line(done.stderr.decode(errors="replace")))
            return done.stdout

        # Only the files that it names are written out. A listing in reverse has the old names of renamed ones.
        listing = git_apply("--numstat", "-z") + git_apply("--numstat", "-z", "--reverse")
        named = {os.fsdecode(entry.split(b"\t", 2)[-1]) for entry in listing.split(b"\0") if entry}
        if unsafe := [path for path in named if not is_safe(path)]:
            raise DidNotApply(f"{unsafe[0]} is outside the work tree")
        around = named.union(*map(ancestors, named))
        write_folder({path: tree[path] for path in around & tree.keys()}, Path(folder))
        git_apply()
        edited = {path: file.held() for path, file in read_folder(Path(folder)).items()}
    result = {path: file for path, file in tree.items() if path not in around} | edited
    if clash := edited.keys() & {folder for path in result for folder in ancestors(path)}:
        raise DidNotApply(f"{min(clash)} is a folder")
    return result
