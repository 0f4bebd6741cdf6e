"""Making patches that are valid UTF-8 even when the changed files are not, since SWE-bench keeps a patch in JSON."""

import base64
import string
import zlib
from collections.abc import Callable

from taskmine.core.patches import apply_patch, make_patch
from taskmine.core.tree import LINK, File, Tree, differing_paths

# A line of a binary patch holds up to 52 bytes, and starts with a letter that says how many: A for 1, z for 52.
_LENGTH_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_NO_FILE_ID = "0" * 40


def text_patch(old: Tree, new: Tree) -> str:
    """Return the git patch from the files `old` to the files `new`, as a string.

    If a file's diff is not valid UTF-8, that file is encoded as a git binary patch.
    """
    try:
        return make_patch(old, new).decode()
    except UnicodeDecodeError:
        return "".join(_patch_of_file(path, old.get(path), new.get(path)) for path in differing_paths(old, new))


def patch_as_text(patch: bytes, load_start: Callable[[], Tree]) -> str:
    """Return `patch` as a string. Any file's diff that is not valid UTF-8 becomes a git binary patch.

    `load_start` returns the files that the patch applies to, and is called only for that conversion. The conversion
    raises DidNotApply if the patch does not fit the files.
    """
    try:
        return patch.decode()
    except UnicodeDecodeError:
        start = load_start()
        return text_patch(start, apply_patch(start, patch))


def _patch_of_file(path: str, old: File | None, new: File | None) -> str:
    """Return the git patch for one file as a string, using git's binary form if the diff is not valid UTF-8.

    `old` is None if the file is added, and `new` is None if it is deleted.
    """
    if old and new and (old.mode == LINK) != (new.mode == LINK):
        # To git, a file that becomes a link, or the reverse, is a deletion and an addition.
        return _patch_of_file(path, old, None) + _patch_of_file(path, None, new)
    patch = make_patch({path: old} if old else {}, {path: new} if new else {})
    try:
        return patch.decode()
    except UnicodeDecodeError:
        header = patch.partition(b"\nindex ")[0].decode()
        return f"{header}\n{_binary_hunk(old, new)}"


def _binary_hunk(old: File | None, new: File | None) -> str:
    """Return the body of a git binary patch: the old and new blob ids, and then the whole new content, encoded.

    `old` is None if the file is added, and `new` is None if it is deleted.
    """
    data = new.read() if new else b""
    old_id = old.oid if old else _NO_FILE_ID
    new_id = new.oid if new else _NO_FILE_ID
    lines = [f"index {old_id}..{new_id}", "GIT binary patch", f"literal {len(data)}"]
    compressed = zlib.compress(data)
    for offset in range(0, len(compressed), len(_LENGTH_LETTERS)):
        piece = compressed[offset : offset + len(_LENGTH_LETTERS)]
        lines.append(_LENGTH_LETTERS[len(piece) - 1] + base64.b85encode(piece, pad=True).decode())
    return "\n".join(lines) + "\n\n"
