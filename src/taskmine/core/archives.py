"""Converting between a tree of files and a `.tar.gz` archive, such as a task's `start.tar.gz`."""

import gzip
import io
import os
import tarfile
import tempfile
import weakref
import zlib
from functools import partial
from pathlib import Path
from typing import BinaryIO

from taskmine.core.errors import InputError
from taskmine.core.tree import LINK, MTIME, File, Tree, content_id, git_mode, is_safe


def write_archive(tree: Tree, stream: BinaryIO) -> None:
    """Write the files of `tree` to `stream` as a reproducible `.tar.gz` archive.

    The same files always give the same bytes, whatever the time, the user or the order of the files in `tree`.
    """
    with (
        gzip.GzipFile(filename="", mode="wb", fileobj=stream, compresslevel=3, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive,
    ):
        for path in sorted(tree):
            file = tree[path]
            data = file.read()
            member = tarfile.TarInfo(path)
            member.mtime = MTIME
            if file.mode == LINK:
                member.type = tarfile.SYMTYPE
                member.mode = 0o777
                member.linkname = os.fsdecode(data)
            else:
                member.mode = file.mode & 0o777
                member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


class _Spool:
    """A nameless temporary file that holds an archive's unpacked contents, so that they stay out of memory.

    It is deleted when the last `File` that reads from it is garbage-collected.
    """

    def __init__(self) -> None:
        self.stream = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.stream.close)

    def add(self, data: bytes, mode: int) -> File:
        """Append `data` to the temporary file, and return a `File` that reads the data back on demand.

        Flush `self.stream` before reading from that `File`.
        """
        offset = self.stream.tell()
        self.stream.write(data)
        return File(mode, content_id(data), partial(self._read, len(data), offset))

    def _read(self, size: int, offset: int) -> bytes:
        return os.pread(self.stream.fileno(), size, offset)


def read_archive(path: Path) -> dict[str, File]:
    """Read a tar archive, and return a dict that maps each path to its file or link. `.git` folders are left out.

    Raises InputError if the archive is missing or damaged, or if it holds an unsafe path such as `../x` or `/x`.
    """
    try:
        with tarfile.open(path, encoding="utf-8") as archive:
            return _read_members(archive)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, FileNotFoundError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{path} is missing or damaged ({reason}); restore it from a good copy.") from None


def _read_members(archive: tarfile.TarFile) -> dict[str, File]:
    tree = {}
    spool = _Spool()
    for member in archive:
        name = member.name.removeprefix("./")
        if member.isdir() or ".git" in name.split("/"):
            continue
        if not is_safe(name):
            raise tarfile.TarError(f"{member.name!r} lies outside the tree")
        if member.issym():
            tree[name] = File.of(os.fsencode(member.linkname), LINK)
        elif content := archive.extractfile(member):
            tree[name] = spool.add(content.read(), git_mode(member.mode))
    spool.stream.flush()
    return tree
