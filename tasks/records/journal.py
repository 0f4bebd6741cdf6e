"""Journals: files with one JSON record on each line, which grow by appending. Writers must hold the folder's lock."""

import json
import os
from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path
from typing import TypeVar

from taskmine.core import documents
from taskmine.core.atomic import write_file
from taskmine.core.documents import Record
from taskmine.core.errors import InputError

RecordType = TypeVar("RecordType", bound=Record)


def timestamp() -> str:
    """Return the present time as records store it: ISO 8601, in UTC, to the second."""
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def encode(records: Iterable[Record]) -> bytes:
    """Return records as JSON, one to a line. Default values are left out, but the `format` field is always written."""
    lines = (json.dumps({"format": record.format, **record.model_dump(exclude_defaults=True)}) for record in records)
    return "".join(f"{line}\n" for line in lines).encode()


def read(model: type[RecordType], path: Path) -> list[RecordType]:
    """Parse each line of a JSON Lines file as a `model`, and return the records, or [] if there is no such file.

    An unfinished last line is ignored, since a killed writer can leave one. Any other damaged line raises InputError.
    """
    if not path.exists():
        return []
    lines = path.read_bytes().split(b"\n")
    records = []
    for number, line in enumerate(lines, 1):
        try:
            records.append(documents.parse(model, json.loads(line), f"{path}, line {number}"))
        except ValueError:
            if line.strip() and number < len(lines):
                raise InputError(f"{path}, line {number}, is damaged; restore the file or delete that line.") from None
    return records


def append(path: Path, records: list[RecordType]) -> None:
    """Append records to a JSON Lines file, and flush them to disk.

    If a killed writer left the last line unfinished, that line is dropped first.
    """
    if not records:
        return
    with path.open("a+b") as stream:
        size = stream.tell()
        if size == 0 or os.pread(stream.fileno(), 1, size - 1) == b"\n":
            stream.write(encode(records))
            stream.flush()
            os.fsync(stream.fileno())
            return
    # The last line has no end, so appending would join the first new record to it.
    earlier_records = read(type(records[0]), path)
    write_file(path, encode([*earlier_records, *records]))
