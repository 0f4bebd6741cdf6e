"""Files of JSON lines that grow by appending. Writers hold the task set's lock."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from taskmine.core import documents
from taskmine.core.atomic import write_file
from taskmine.core.documents import Record
from taskmine.core.errors import InputError

R = TypeVar("R", bound=Record)


def encode(records: Iterable[Record]) -> bytes:
    lines = (json.dumps({"format": record.format, **record.model_dump(exclude_defaults=True)}) for record in records)
    return "".join(f"{line}\n" for line in lines).encode()


def read(model: type[R], path: Path) -> list[R]:
    lines = (path.read_bytes() if path.exists() else b"").split(b"\n")
    records = []
    for number, line in enumerate(lines, 1):
        try:
            records.append(documents.parse(model, json.loads(line), f"{path}, line {number}"))
        except ValueError:
            if line.strip() and number < len(lines):  # only a kill can cut the last line short
                raise InputError(f"{path}, line {number}, is damaged; restore the file or delete that line.") from None
    return records


def append(path: Path, records: list[R]) -> None:
    if not records:
        return
    with path.open("a+b") as stream:
        if not (size := stream.tell()) or os.pread(stream.fileno(), 1, size - 1) == b"\n":
            stream.write(encode(records))
            stream.flush()
            os.fsync(stream.fileno())
            return
    write_file(path, encode([*read(type(records[0]), path), *records]))
