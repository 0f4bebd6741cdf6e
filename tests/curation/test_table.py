"""Rewriting candidates.tsv keeps whatever the curator did to it."""

import csv
import io

import pytest

from taskmine.core.errors import InputError
from taskmine.curation import table
from taskmine.tasks.records.ledger import Candidate

OLD = Candidate(
    id="old-1", source="r", status="ready", commit="1234567e89", date="2025", subject="=1+1", prompt="One\ntwo\n"
)
NEW = Candidate(id="new-2", source="r", status="rejected", code="docs_only", reason="Docs.", date="2026")
EDITS = {"decision": "Keep ", "prompt": 'Say "é",\nthen; stop', "note": "中文", "Owner": "ops"}


def rows(path):
    return [row.cells for row in table.read_table(path)]


@pytest.fixture
def path(tmp_path):
    table.write_table(tmp_path / "candidates.tsv", [OLD])
    return tmp_path / "candidates.tsv"


def test_repository_text_stays_text_on_one_line(path):
    assert len(path.read_text().splitlines()) == 2
    assert [(row["subject"], row["prompt"]) for row in rows(path)] == [("'=1+1", "One ↵ two")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
@pytest.mark.parametrize("above", ["", "Our tasks\r\n\r\n"])
def test_edits_survive_however_they_were_saved(path, encoding, delimiter, above):
    row = rows(path)[0] | EDITS | {"commit": "1.23457E+95"}
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [[n.title() for n in reversed(row)], [], [*reversed(row.values())], [""] * 3]
    )
    path.write_bytes((above + text.getvalue()).encode(encoding))
    table.write_table(path, [OLD, NEW])
    old, new = rows(path)
    assert {name: old[name] for name in (*EDITS, "commit")} == EDITS | {"commit": "1234567e89"}
    assert new["reason"] == "docs_only: Docs."


def test_a_row_that_we_do_not_know_is_kept(path):
    path.write_text(path.read_text() + "theirs\tkeep\n")
    table.write_table(path, [OLD])
    assert (rows(path)[1]["id"], rows(path)[1]["decision"]) == ("theirs", "keep")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"old-1\tkeep\n", "no header row"),
        (b"id\tnote\nold-1\ta\nold-1\tb\n", "row 3, repeats the id"),
        (b"id\tnote\nold-1\ta\tb\n", "row 2, has more cells"),
        (b'id\tnote\nold-1\t"open\n', "quotes"),
        (b"id\tnote\tNote\n", "two columns"),
        (b"id\tnote\nold-1\tcaf\xe9\n", "line 2, is not Unicode"),
    ],
)
def test_an_ambiguous_table_is_named_and_left_alone(path, text, words):
    path.write_bytes(text)
    with pytest.raises(InputError, match=words):
        table.write_table(path, [OLD, NEW])
    assert path.read_bytes() == text


def test_a_harvest_keeps_edits(calc):
    fix = calc.fix()
    calc.harvest()
    path = calc.taskset / "candidates.tsv"
    path.write_text(path.read_text().replace("\t\tready", "\tdrop\tready"))
    calc.commit({"README.md": "x"})
    calc.harvest()
    assert (calc.rows()[fix]["decision"], len(calc.rows())) == ("drop", 3)
