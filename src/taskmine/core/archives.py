"""A tree of files, held by content id and read on demand. Git commits, folders and archives all become trees."""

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
from taskmine.core.tree import (
    LINK,
    MTIME,
    File,
    Tree,
    content_id,
    git_mode,
    is_safe,
)


def write_archive(tree: Tree, stream: BinaryIO) -> None:
    """A .tar.gz whose bytes depend on the tree alone."""
    with (
        gzip.GzipFile(filename="", mode="wb", fileobj=stream, compresslevel=3, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive,
    ):
        for path in sorted(tree):
            file, member = tree[path], tarfile.TarInfo(path)
            data = file.read()
            member.mtime = MTIME
            if file.mode == LINK:
                member.type, member.mode, member.linkname = tarfile.SYMTYPE, 0o777, os.fsdecode(data)
            else:
                member.mode, member.size = file.mode & 0o777, len(data)
            archive.addfile(member, io.BytesIO(data))


class _Spool:
    """A nameless temporary file that lives as long as the tree that reads from it."""

    def __init__(self) -> None:
        self.stream = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.stream.close)

    def keep(self, data: bytes, mode: int) -> File:
        file = File(mode, content_id(data), partial(self._read, len(data), self.stream.tell()))
        self.stream.write(data)
        return file

    def _read(self, size: int, offset: int) -> bytes:
        return os.pread(self.stream.fileno(), size, offset)


def read_archive(path: Path) -> dict[str, File]:
    tree: dict[str, File] = {}
    spool = _Spool()
    try:
        with tarfile.open(path, encoding="utf-8") as archive:
            for member in archive:
                name = member.name.removeprefix("./")
                if member.isdir() or ".git" in name.split("/"):
                    continue
                if not is_safe(name):
                    raise tarfile.TarError(f"{member.name!r} lies outside the tree")
                if member.issym():
                    tree[name] = File.of(os.fsencode(member.linkname), LINK)
                elif content := archive.extractfile(member):
                    tree[name] = spool.keep(content.read(), git_mode(member.mode))
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, FileNotFoundError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{path} is missing or damaged ({reason}); restore it from a good copy.") from None
    spool.stream.flush()
    return tree
