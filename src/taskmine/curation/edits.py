"""What a curator changed: a table's row and a task's record, each against what we last wrote to both."""

from typing import get_args

from taskmine.core.errors import InputError, one_line
from taskmine.curation import table
from taskmine.curation.table import Row
from taskmine.tasks.records.ledger import Candidate, Decision
from taskmine.tasks.records.task import Role, Task

MAX_PROMPT = 32_000  # a spreadsheet's cell holds little more

Edits = dict[str, str]


def _word(row: Row, name: str, allowed: tuple[str, ...]) -> str:
    word = row.cells[name].strip().lower()
    if word and word not in allowed:
        choices = " or ".join(filter(None, allowed))
        raise InputError(f"{row.where} has the {name} {one_line(word, 40)!r}; write {choices}, or leave it empty.")
    return word


def in_row(row: Row, known: Candidate) -> Edits:
    """A column that is gone, or an emptied role or prompt, is no edit."""
    edits, cells = Edits(), row.cells
    if "decision" in cells and (decision := _word(row, "decision", get_args(Decision))) != known.decision:
        edits["decision"] = decision
    if "note" in cells and not table.same_text(cells["note"], known.note):
        edits["note"] = table.from_cell(cells["note"])
    if not known.is_task:
        return edits
    if "role" in cells and (role := _word(row, "role", get_args(Role))) not in ("", known.role):
        edits["role"] = role
    prompt = cells.get("prompt", "")
    if not any(table.same_text(prompt, text) for text in (known.prompt, known.replaced_draft, "")):
        if len(prompt) > MAX_PROMPT:
            raise InputError(f"{row.where} has a prompt over {MAX_PROMPT:,} characters; edit it in its task.yaml.")
        if prompt.strip() in ("#NAME?", "#VALUE!", "#REF!", "#ERROR!", "#N/A") or prompt.startswith("Err:5"):
            raise InputError(
                f"{row.where} has a formula's error as its prompt; retype it, starting with an apostrophe."
            )
        edits["prompt"] = table.from_cell(prompt) + "\n"
    return edits


def in_record(task: Task, known: Candidate) -> Edits:
    return {name: getattr(task, name) for name in ("role", "prompt") if getattr(task, name) != getattr(known, name)}


def combined(first: Edits, second: Edits, task_id: str, places: tuple[object, object]) -> Edits:
    for name in first.keys() & second.keys():
        if first[name].split() != second[name].split():
            both = " and ".join(str(place).rstrip(",") for place in places)
            raise InputError(f"The {name} of {task_id} was edited differently in {both}; make the two agree.")
    return first | second
