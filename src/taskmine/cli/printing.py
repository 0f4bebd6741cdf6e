"""Printing a command's result, as plain text, a table or JSON."""

import json
import re
from collections.abc import Sequence

import click


def print_json(value: object) -> None:
    """Print a value as indented JSON."""
    click.echo(json.dumps(value, indent=2))


def print_text(text: str = "") -> None:
    """Print `text` with a space in place of every control character except the newline.

    This keeps escape sequences in a repository's content from controlling the terminal.
    """
    # This matches every control character but the line feed, such as the escape in "\x1b[2J", which clears the screen.
    click.echo(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows of cells as left-aligned columns. Every row must have the same number of cells."""
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    print_text("\n".join(lines))


def format_count(count: int, noun: str) -> str:
    """Return a count with its noun, adding an "s" unless the count is 1: "1 task" or "3 tasks"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"
