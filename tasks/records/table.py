"""`candidates.tsv`: the ledger as a curator sees it. Rewriting it keeps all that the curator typed."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from tasks.records.ledger import Candidate, Status
from workspace.atomic import write_file
from workspace.documents import MAX_BYTES, read_text
from workspace.errors import InputError

COLUMNS = (
    *("id", "decision", "status", "reason", "source", "commit", "date", "subject", "fail_to_pass", "pass_to_pass"),
    *("lines", "functions", "complexity", "role", "prompt", "note"),
)
_CURATORS = ("decision", "role", "prompt", "note")
_LINE_BREAK = " ↵ "  # keeps each row on one line

Row = dict[str, str]


def read(path: Path) -> list[Row]:
    if not path.exists() or not (text := read_text(path)).strip():
        return []
    header = re.search(r"""(?im)^(?:.*([\t;,]))?[ "]*id[ "]*(?:([\t;,]).*)?\r?$""", text.replace("\r", "\n"))
    if not header or not (delimiter := header[2] or header[1]):
        raise InputError(
            f"{path} has no header row with an `id` column; put it back, or delete the file to start afresh."
        )
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(io.StringIO(text[header.start() :], newline=None), delimiter=delimiter, strict=True)
    above = len(text[: header.start()].splitlines())
    rows: dict[object, Row] = {}
    try:
        names = _column_names(next(reader), path)
        for cells in reader:
            row = {name: cell for name, cell in zip(names, cells, strict=False) if cell.strip()}
            where = f"{path}, line {above + reader.line_num},"
            if any(cell.strip() for cell in cells[len(names) :]):
                raise InputError(f"{where} has more cells than the header; remove the stray separator.")
            if row.get("id"):
                row["id"] = row["id"].strip()
            if row and rows.setdefault(row.get("id") or reader.line_num, row) != row:
                raise InputError(f"{where} repeats the id {row['id']} with other values; keep one of the two rows.")
    except csv.Error as error:
        where = f"{path}, line {above + reader.line_num},"
        raise InputError(f"{where} has a cell whose quotes do not match ({error}); close or remove them.") from None
    return list(rows.values())


def _column_names(header: list[str], path: Path) -> list[str]:
    tidy = (re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in header)
    pairs = enumerate(zip(tidy, header, strict=True), 1)
    names = [name if name in COLUMNS else cell.strip() or f"column {at}" for at, (name, cell) in pairs]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"{path} has two columns called `{min(repeated)}`; rename one.")
    return names


def _cell(value: object) -> str:
    """Repository text, made safe for a spreadsheet."""
    text = re.sub(r"[\x00-\x1f\x7f]", " ", _LINE_BREAK.join(str("" if value is None else value).strip().splitlines()))
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def _row(candidate: Candidate) -> Row:
    values = {name: getattr(candidate, name, "") for name in COLUMNS}
    values["reason"] = f"{candidate.code}: {candidate.reason}" if candidate.code else candidate.reason
    values["functions"] = ", ".join(candidate.functions)
    values["date"] = candidate.date[:10]
    return {name: _cell(value) for name, value in values.items()}


def write(path: Path, candidates: Iterable[Candidate]) -> None:
    """Tasks come first, newest first. The file is read at the last moment, since the curator may just have saved it."""
    ordered = sorted(candidates, key=lambda candidate: (candidate.date, candidate.id), reverse=True)
    ordered.sort(key=lambda candidate: get_args(Status).index(candidate.status))
    ours = {candidate.id: _row(candidate) for candidate in ordered}
    while True:
        before = path.read_bytes() if path.exists() else None
        data = _merged(ours, read(path))
        if before == (path.read_bytes() if path.exists() else None):
            break
    if data != before:
        write_file(path, data)


def _merged(ours: dict[str, Row], typed: list[Row]) -> bytes:
    rows, strangers = dict(ours), []
    for row in typed:
        if (name := row.get("id", "")) in rows:
            rows[name] = rows[name] | {key: cell for key, cell in row.items() if key in _CURATORS or key not in COLUMNS}
        else:
            strangers.append(row)
    text = io.StringIO()
    columns = dict.fromkeys([*COLUMNS, *(name for row in typed for name in row)])
    writer = csv.DictWriter(text, list(columns), delimiter="\t", lineterminator="\n")
    writer.writeheader()
    writer.writerows([*rows.values(), *strangers])
    return text.getvalue().encode(errors="backslashreplace")
