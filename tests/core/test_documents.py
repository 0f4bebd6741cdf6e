"""Loading YAML files, and amending them without harm to what a curator typed."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from taskmine.core import documents
from taskmine.core.errors import InputError
from taskmine.core.settings import Settings
from taskmine.core.yaml_editing import replace_values
from taskmine.core.yaml_text import dump_yaml, parse_yaml
from taskmine.tasks.records.task import Task

TYPED = """\
# Written by hand.
id: orders
prompt: |
    The export returns duplicate rows.

    role: this line is part of the prompt
# Ask about the source.
source: 'billing'
base_commit: 0012e45678

role: holdout  # until March
budget:
    max_turns: 60
pass_to_pass:
  - tests/test_a.py::test_old  # slow
  - "tests/test_a.py::test_other"
# The new test:
fail_to_pass: [test_new, test_newer]
"""
FIELDS = {
    "id": "orders",
    "prompt": "Ein Café 😀\nrechnet falsch.\n",
    "source": "billing",
    "base_commit": "0123456789",
    "date": "2025-03-01",
    "depth": 7,
    "budget": {"max_turns": 60},
    "fail_to_pass": ["tests/test_a.py::test_new[a: b]"],
    "pass_to_pass": ["null", os.fsdecode(b"tests/caf\xe9.py::test")],
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "task.yaml"


def amended(path, text, values):
    path.write_bytes(text.encode())
    documents.amend(path, values)
    return path.read_bytes().decode()


def test_a_file_that_we_wrote_is_amended_into_the_file_that_we_would_write(path):
    task = Task.model_validate(FIELDS)
    documents.save(task, path)
    written = path.read_text()
    assert amended(path, written, task.model_dump(exclude_none=True)) == written

    values = {"role": "dev", "prompt": "One\n\n  two", "pass_to_pass": ()}
    edited = amended(path, written, values)
    documents.save(task.model_copy(update=values), path)
    assert edited == path.read_text() != written


@pytest.mark.parametrize("text", [TYPED, TYPED.replace("\n", "\r\n"), TYPED.replace("role: h", "role :   h")])
def test_a_file_that_already_holds_the_values_keeps_its_bytes(path, text):
    assert amended(path, text, {"role": "holdout", "budget": {"max_turns": 60}}) == text


@pytest.mark.parametrize(
    ("values", "old", "new"),
    [
        ({"role": "dev"}, "role: holdout  #", "role: dev      #"),
        ({"depth": 3}, "test_newer]\n", "test_newer]\ndepth: 3\n"),
        ({"prompt": "New\ntext\n"}, TYPED[TYPED.index("The export") : TYPED.index("# Ask")], "New\n    text\n"),
        ({"source": "orders"}, "'billing'", "'orders'"),
        ({"budget": {"max_turns": 5}}, "max_turns: 60", "max_turns: 5"),
        ({"pass_to_pass": ["kept"]}, TYPED[TYPED.index("  - tests") : TYPED.index("# The new")], "  - kept\n"),
        ({"pass_to_pass": []}, TYPED[TYPED.index("\n  - tests") : TYPED.index("# The new")], " []\n"),
    ],
    ids=["word", "new key", "block", "quoted", "mapping", "list", "emptied list"],
)
def test_only_the_amended_value_changes(path, values, old, new):
    assert amended(path, TYPED, values) == TYPED.replace(old, new)


LAYOUTS = {
    "space before the colon": TYPED.replace("role: h", "role : h"),
    "quoted key": TYPED.replace("role: h", '"role": h'),
    "end marker": TYPED.replace("role: holdout  # until March\n", "") + "...\n",
    "start marker": "---\n" + TYPED,
    "comment before the start marker": TYPED.replace("id: orders", "---\nid: orders"),
    "indented": "".join(f"  {line}" for line in TYPED.splitlines(keepends=True)),
    "no last line break": TYPED.rstrip(),
    "comment after a short prompt": TYPED.replace(TYPED[TYPED.index("|") : TYPED.index("# Ask")], "Fix it  # vague\n"),
    "comment beside a block": TYPED.replace("prompt: |", "prompt: |  # vague"),
    "folded prompt": TYPED.replace("prompt: |", "prompt: >"),
    "anchor": TYPED.replace("role: holdout", "role: &r holdout") + "twin_of: *r\n",
    "test ids in brackets": TYPED.replace("test_newer]", "tests/test_a.py::test_newer]"),
    "text that looks like a date": TYPED + "date: 2025-13-45\n",
    "as taskmine writes it": dump_yaml(FIELDS),
    "as taskmine writes it, with a comment further down": dump_yaml(FIELDS | {"role": "holdout"}).replace(
        "fail_to", "# New:\nfail_to"
    ),
    "JSON": json.dumps(FIELDS | {"pass_to_pass": []}, indent=1),
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_any_valid_layout_survives_with_its_comments(path, text):
    values = {"role": "dev", "prompt": "Two\nlines"}
    path.write_text(text)
    before = documents.load(Task, path)
    edited = amended(path, text, values)
    assert documents.load(Task, path) == before.model_copy(update=values)
    comments = [line[line.index("#") :] for line in text.splitlines() if "#" in line]
    assert [comment for comment in comments if comment not in edited] == []


@given(
    st.sampled_from(list(LAYOUTS.values())),
    st.text("a #:-|'\"\\\n\t\r\x85\u2028é", max_size=12) | st.sampled_from(["null", "", "12", "~", "---\n", "a\n\n"]),
)
def test_any_prompt_can_be_written_into_any_layout(text, prompt):
    assert parse_yaml(replace_values(text, {"prompt": prompt})) == parse_yaml(text) | {"prompt": prompt}


def test_an_alias_below_the_amended_key_keeps_its_value():
    edited = replace_values("role: &r holdout\nid: orders\nnote: *r\n", {"role": "dev"})
    assert parse_yaml(edited) == {"role": "dev", "id": "orders", "note": "holdout"}


@pytest.mark.parametrize(("text", "message"), [("id: [a\n", "not valid YAML"), ("- a\n", "by hand")])
def test_a_file_that_cannot_be_amended_is_left_alone(path, text, message):
    with pytest.raises(InputError, match=message):
        amended(path, text, {"role": "dev"})
    assert path.read_text() == text


@pytest.mark.parametrize("text", ["", "# Nothing is set yet.\n"])
def test_a_file_with_no_keys_gets_its_first(path, text):
    assert amended(path, text, {"max_lines": 7}) == text + "max_lines: 7\n"


def test_a_file_saved_as_json_keeps_its_emoji(path):
    path.write_text(json.dumps(FIELDS | {"pass_to_pass": []}))
    assert documents.load(Task, path).prompt == FIELDS["prompt"]
    documents.amend(path, {"role": "dev"})
    assert documents.load(Task, path).prompt == FIELDS["prompt"]


def test_a_non_breaking_space_is_named(path):
    path.write_bytes("max_lines:\N{NO-BREAK SPACE}40\npython: 3.10\n".encode())
    with pytest.raises(InputError, match="non-breaking space"):
        documents.load(Settings, path)


def test_scalars_are_read_as_they_were_typed(path):
    path.write_text("python: 3.10\nmax_lines: 40\nvariables: {DEBUG: true, CODE: 007}\nimage:\n")
    expected = Settings(python="3.10", max_lines=40, variables={"DEBUG": "true", "CODE": "007"})
    assert documents.load(Settings, path) == expected


def test_the_layout_on_which_task_digests_rest():
    data = {"b": "x\ny", "a": ("12", os.fsdecode(b"\xe9")), "c": {"n": 1, "none": ()}}
    assert dump_yaml(data) == "b: |-\n  x\n  y\na:\n- '12'\n- !!binary |\n  6Q==\nc:\n  n: 1\n  none: []\n"
