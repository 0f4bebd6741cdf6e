"""`candidates.tsv`: the ledger as a curator sees it. Rewriting it keeps all that the curator typed."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from taskmine.core.atomic import write_file
from taskmine.core.documents import MAX_BYTES, read_text
from taskmine.core.errors import InputError
from taskmine.tasks.records.ledger import Candidate, Status

COLUMNS = (
    *("id", "decision", "status", "reason", "source", "commit", "date", "subject", "fail_to_pass", "pass_to_pass"),
    *("lines", "functions", "complexity", "audit_advice", "role", "prompt", "note"),
)
EDITABLE = ("decision", "role", "prompt", "note")
_LINE_BREAK = "↵"  # keeps each row on one line
_HEADER = re.compile(r"""(?im)^(?:.*([\t;,|]))?[ "]*id[ "]*(?:([\t;,|]).*)?$""")


@dataclass(frozen=True)
class Row:
    where: str
    cells: dict[str, str]

    @property
    def id(self) -> str:
        return self.cells.get("id", "").strip()


def to_cell(value: object) -> str:
    """Text, made safe for a spreadsheet."""
    text = f" {_LINE_BREAK} ".join(str("" if value is None else value).strip().splitlines())
    text = re.sub(r"[\x00-\x1f\x7f]", " ", text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def from_cell(cell: str) -> str:
    return re.sub(f" ?{_LINE_BREAK} ?", "\n", re.sub(r"^'(?=[=+@-])", "", cell.strip()))


def same_text(cell: str, text: str) -> bool:
    """Spreadsheets trim and rewrap, and that is no edit."""
    return cell == (ours := to_cell(text)) or from_cell(cell).split() == from_cell(ours).split()


def read(path: Path) -> list[Row]:
    if not path.exists() or not (text := io.StringIO(read_text(path), newline=None).read()).strip():
        return []
    header = _HEADER.search(text)
    if not header or not (delimiter := header[2] or header[1]):
        raise InputError(
            f"{path} has no header row with an `id` column; put it back, or delete the file to start afresh."
        )
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(io.StringIO(text[header.start() :]), delimiter=delimiter, strict=True)
    rows: dict[str, Row] = {}
    number = text.count("\n", 0, header.start()) + 1
    try:
        names = _column_names(next(reader), path)
        for number, cells in enumerate(reader, number + 1):  # noqa: B020
            row = Row(f"{path}, row {number},", dict(zip(names, cells + [""] * len(names), strict=False)))
            if any(cell.strip() for cell in cells[len(names) :]):
                raise InputError(f"{row.where} has more cells than the header; remove the stray separator.")
            if not "".join(cells).strip() or row.id.lower() == "id":
                continue
            if rows.setdefault(row.id or row.where, row).cells != row.cells:
                raise InputError(f"{row.where} repeats the id {row.id} with other values; keep one of the two rows.")
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}, has quotes that do not match ({error}); "
            "put the whole cell in quotes and double those inside it."
        ) from None
    return list(rows.values())


def _column_names(header: list[str], path: Path) -> list[str]:
    tidy = (re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in header)
    pairs = enumerate(zip(tidy, header, strict=True), 1)
    names = [name if name in COLUMNS else cell.strip() or f"column {at}" for at, (name, cell) in pairs]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"{path} has two columns called `{min(repeated)}`; rename one.")
    return names


def _cells(candidate: Candidate) -> dict[str, str]:
    values = {name: getattr(candidate, name, "") for name in COLUMNS}
    values["audit_advice"] = " ".join(candidate.advice.values())
    values["reason"] = f"{candidate.code}: {candidate.reason}" if candidate.code else candidate.reason
    values["functions"] = ", ".join(candidate.functions)
    values["date"] = candidate.date[:10]
    return {name: to_cell(value) for name, value in values.items()}


def write(path: Path, candidates: Iterable[Candidate], applied: Iterable[Row] = ()) -> None:
    """Tasks come first, newest first. A curator's cell stays, unless it is just as it was in the `applied` rows.

    The file is read at the last moment, since the curator may just have saved it.
    """
    ordered = sorted(candidates, key=lambda candidate: (candidate.date, candidate.id), reverse=True)
    ordered.sort(key=lambda candidate: get_args(Status).index(candidate.status))
    ours, settled = {candidate.id: candidate for candidate in ordered}, {row.id: row.cells for row in applied}
    while True:
        before = path.read_bytes() if path.exists() else None
        data = _merged(ours, read(path), settled)
        if before == (path.read_bytes() if path.exists() else None):
            break
    if data != before:
        write_file(path, data)


def _is_pending(candidate: Candidate, name: str, cell: str, settled: dict[str, str]) -> bool:
    if name not in COLUMNS:
        return bool(cell)
    if name in ("role", "prompt") and (not cell.strip() or same_text(cell, candidate.replaced_draft)):
        return False
    has_no_home = name == "prompt" and not candidate.is_task
    return name in EDITABLE and (settled.get(name) != cell or has_no_home)


def _merged(ours: dict[str, Candidate], typed: list[Row], settled: dict[str, dict[str, str]]) -> bytes:
    rows, strangers = {name: _cells(candidate) for name, candidate in ours.items()}, []
    for row in typed:
        if candidate := ours.get(row.id):
            done = settled.get(row.id, {})
            rows[row.id] |= {name: cell for name, cell in row.cells.items() if _is_pending(candidate, name, cell, done)}
        else:
            strangers.append(row.cells)
    text = io.StringIO()
    columns = dict.fromkeys(
        [
            *COLUMNS,
            *(name for row in typed for name, cell in row.cells.items() if cell or not name.startswith("column ")),
        ]
    )
    writer = csv.DictWriter(text, list(columns), delimiter="\t", lineterminator="\n", extrasaction="ignore")
    writer.writeheader()
    writer.writerows([*rows.values(), *strangers])
    return text.getvalue().encode(errors="backslashreplace")
