"""Converting between text and the cells of `candidates.tsv`, which a spreadsheet must show without misreading."""

import re

_LINE_BREAK = "↵"  # This stands for a line break inside a cell, so that each row stays on one line.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_FORMULA_STARTS = ("=", "+", "-", "@")
# Matches the apostrophe in `'=1+1`, which tells a spreadsheet that the cell is text.
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")


def to_cell(value: object) -> str:
    """Return a value as one line of text that a spreadsheet will not run as a formula. None gives an empty cell."""
    if value is None:
        return ""
    line = f" {_LINE_BREAK} ".join(str(value).strip().splitlines())
    line = _CONTROL_CHARACTER.sub(" ", line)
    if line.startswith(_FORMULA_STARTS):
        return f"'{line}"
    return line


def from_cell(cell: str) -> str:
    """Return the original text of a cell in candidates.tsv, undoing the escaping that `to_cell` applies.

    Each `↵` becomes a line break again. The apostrophe that stops a spreadsheet from running a formula is removed, so
    `'=1+1` gives `=1+1`.
    """
    text = _FORMULA_GUARD.sub("", cell.strip())
    return re.sub(f" ?{_LINE_BREAK} ?", "\n", text)


def cell_matches(cell: str, text: str) -> bool:
    """Return whether a cell of candidates.tsv holds `text`, once the cell's escaping is undone.

    Differences in white space are ignored, because spreadsheets trim and rewrap cells without being asked.
    """
    expected = to_cell(text)
    return cell == expected or from_cell(cell).split() == from_cell(expected).split()
