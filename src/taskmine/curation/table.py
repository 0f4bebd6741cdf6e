"""Reading and writing `candidates.tsv`, the table in which the user sees the possible tasks and keeps or drops them.

The table is generated from candidates.jsonl. Regenerating it keeps the edits that the user has typed into it.
"""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from taskmine.core.atomic import write_file
from taskmine.core.documents import MAX_BYTES, read_text
from taskmine.core.errors import InputError
from taskmine.curation.cells import cell_matches, to_cell
from taskmine.curation.columns import COLUMN_NAMES, COLUMNS, EDITABLE_COLUMNS
from taskmine.tasks.records.ledger import Candidate, CandidateStatus, newest_first

# Matches a line that has a cell `id`, such as `note;"ID";role`, and captures the separators around that cell.
_HEADER = re.compile(r"""(?im)^(?:.*(?P<before>[\t;,|]))?[ "]*id[ "]*(?:(?P<after>[\t;,|]).*)?$""")
_UNNAMED = "column "  # A column with no heading is called this, followed by its number.

Cells = dict[str, str]  # The cells of one row, by column name.


@dataclass(frozen=True)
class TableRow:
    """One row that was read from a table such as candidates.tsv."""

    location: str  # The start of an error message, such as "candidates.tsv, row 3,".
    cells: Cells

    @property
    def id(self) -> str:
        """Return the id of the candidate that the row is about, or "" if that cell is empty."""
        return self.cells.get("id", "").strip()


def read_table(path: Path) -> list[TableRow]:
    """Return the rows of a table such as candidates.tsv, or an empty list if the file is missing or blank.

    Spreadsheets save tables in many ways. So the separator may be a tab, comma, semicolon or `|`, the columns may be in
    any order, and lines above the header are ignored. Raises InputError if the table cannot be read with certainty, for
    example if it has no `id` column or two different rows have the same id.
    """
    if not path.exists():
        return []
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        return []
    header = _HEADER.search(text)
    if not header or not (header["after"] or header["before"]):
        raise InputError(
            f"{path} has no header row with an `id` column; put it back, or delete the file to start afresh."
        )
    header_number = text.count("\n", 0, header.start()) + 1
    return _parse_rows(text[header.start() :], header["after"] or header["before"], path, header_number)


def _parse_rows(text: str, separator: str, path: Path, header_number: int) -> list[TableRow]:
    """Parse `text`, a table whose first line is its header, into rows.

    Blank rows, repeated headers and exact duplicates are dropped. `path` and `header_number`, the header's line number
    in that file, are used in error messages. Raises InputError if the table is malformed, or if two different rows have
    the same id.
    """
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True)
    rows: dict[str, TableRow] = {}
    number = header_number
    try:
        names = _column_names(next(reader), path)
        for cells in reader:
            number += 1
            row = _make_row(names, cells, f"{path}, row {number},")
            if not "".join(cells).strip() or row.id.lower() == "id":
                continue
            first_with_id = rows.setdefault(row.id or row.location, row)
            if first_with_id.cells != row.cells:
                raise InputError(f"{row.location} repeats the id {row.id} with other values; keep one of the two rows.")
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}, has quotes that do not match ({error}); "
            "put the whole cell in quotes and double those inside it."
        ) from None
    return list(rows.values())


def _make_row(names: list[str], cells: list[str], location: str) -> TableRow:
    """Pair cells with column names, padding a short row. Raises InputError if the row has text past the last column."""
    if any(cell.strip() for cell in cells[len(names) :]):
        raise InputError(f"{location} has more cells than the header; remove the stray separator.")
    padded = cells + [""] * len(names)
    return TableRow(location, dict(zip(names, padded, strict=False)))


def _column_names(header: list[str], path: Path) -> list[str]:
    """Return the column name for each cell of a table's header row. Raises InputError if two names are the same.

    A heading of a known column is normalised, so "Fail to pass" gives `fail_to_pass`. Any other heading is kept. An
    empty heading gets a name such as `column 3`.
    """
    names = []
    for number, cell in enumerate(header, 1):
        heading = cell.strip()
        normalised = re.sub(r"[\s-]+", "_", heading.lower())
        if normalised in COLUMN_NAMES:
            names.append(normalised)
        elif heading:
            names.append(heading)
        else:
            names.append(f"{_UNNAMED}{number}")
    repeated = {name for name in names if names.count(name) > 1}
    if repeated:
        raise InputError(f"{path} has two columns called `{min(repeated)}`; rename one.")
    return names


def write_table(path: Path, candidates: Iterable[Candidate], applied_rows: Iterable[TableRow] = ()) -> None:
    """Write candidates.tsv to `path`, with a row for each candidate, ordered by status and then newest first.

    The user's edits in the existing file are kept, unless they are already saved in candidates.jsonl. `applied_rows`
    holds the rows whose edits are saved there.

    Raises InputError, and leaves the file alone, if the existing file cannot be parsed.
    """
    statuses = get_args(CandidateStatus)
    ordered = sorted(newest_first(candidates), key=lambda candidate: statuses.index(candidate.status))
    by_id = {candidate.id: candidate for candidate in ordered}
    applied = {row.id: row.cells for row in applied_rows}
    # The curator may save the file at any moment, so it is read as late as possible, and again if it has changed.
    while True:
        old_content = _content(path)
        new_content = _render(by_id, read_table(path), applied)
        if _content(path) == old_content:
            break
    if new_content != old_content:
        write_file(path, new_content)


def _content(path: Path) -> bytes | None:
    """Return a file's bytes, or None if it does not exist."""
    return path.read_bytes() if path.exists() else None


def _render(candidates: Mapping[str, Candidate], saved_rows: list[TableRow], applied: Mapping[str, Cells]) -> bytes:
    """Return the new content of candidates.tsv, with a row for each of `candidates`.

    `saved_rows` are the rows now in the file. The user's pending edits, extra columns and extra rows are copied from
    `saved_rows`. `applied` has each row, by id, as it was when edits were last applied.
    """
    rows = {candidate.id: _generated_cells(candidate) for candidate in candidates.values()}
    unknown_rows = []
    for row in saved_rows:
        if row.id not in candidates:
            unknown_rows.append(row.cells)
            continue
        for name, cell in row.cells.items():
            if _must_keep(candidates[row.id], name, cell, applied.get(row.id, {})):
                rows[row.id][name] = cell
    text = io.StringIO()
    writer = csv.DictWriter(text, _headings(saved_rows), delimiter="\t", lineterminator="\n", extrasaction="ignore")
    writer.writeheader()
    writer.writerows([*rows.values(), *unknown_rows])
    return text.getvalue().encode(errors="backslashreplace")


def _generated_cells(candidate: Candidate) -> Cells:
    """Return a dict that maps each column of candidates.tsv to its cell text, computed from `candidate` alone."""
    return {column.name: to_cell(column.value(candidate)) for column in COLUMNS}


def _must_keep(candidate: Candidate, name: str, cell: str, applied_cells: Cells) -> bool:
    """Return whether a cell may hold text that the user typed, and so must be kept when candidates.tsv is regenerated.

    `cell` is the current text in the column `name` of the candidate's row. `applied_cells` is an earlier copy of that
    row, whose edits are already saved in candidates.jsonl.
    """
    if name not in COLUMN_NAMES:
        return bool(cell)
    if name not in EDITABLE_COLUMNS:
        return False
    if name in ("role", "prompt") and (not cell.strip() or cell_matches(cell, candidate.replaced_draft)):
        return False
    if name == "prompt" and not candidate.is_task:
        # There is no task.yaml to put this prompt in, so the table is the only place that has it.
        return True
    return applied_cells.get(name) != cell


def _headings(saved_rows: list[TableRow]) -> list[str]:
    """Return the headings for candidates.tsv: the standard columns, then any that the user added in `saved_rows`.

    An added column is left out if it has neither a heading nor any content.
    """
    headings = dict.fromkeys(COLUMN_NAMES)
    for row in saved_rows:
        for name, cell in row.cells.items():
            if cell or not name.startswith(_UNNAMED):
                headings.setdefault(name)
    return list(headings)
