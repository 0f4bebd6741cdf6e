"""Finding the user's edits to candidates.tsv and to each task.yaml, by comparing them with candidates.jsonl."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import get_args

from taskmine.core.errors import InputError, one_line
from taskmine.core.taskset import TaskSet
from taskmine.curation.cells import cell_matches, from_cell
from taskmine.curation.columns import EDITABLE_COLUMNS
from taskmine.curation.table import TableRow
from taskmine.tasks.records.ledger import Candidate, Decision
from taskmine.tasks.records.task import Role, StoredTask, Task

RECORD_FIELDS = ("role", "prompt")  # These can be edited in task.yaml as well as in the table.
_MAX_PROMPT_CHARACTERS = 32_000  # A spreadsheet's cell holds little more.
_FORMULA_ERRORS = ("#NAME?", "#VALUE!", "#REF!", "#ERROR!", "#N/A")
_LIBREOFFICE_ERROR_PREFIX = "Err:5"

Edits = dict[str, str]  # The new values of one candidate, by column name.


@dataclass(frozen=True)
class PendingEdits:
    """The user's edits that have not been applied to candidates.jsonl yet.

    `in_tables` has the edits from candidates.tsv or a similar table. `everywhere` has the same edits, plus the edits
    from task.yaml files. Each is a dict that maps a candidate's id to its new values.
    """

    in_tables: dict[str, Edits]
    everywhere: dict[str, Edits]  # Those in the tables, together with those in task.yaml files.


def find_edits(
    taskset: TaskSet, candidates: Mapping[str, Candidate], rows: Iterable[TableRow], changed_ids: Iterable[str]
) -> PendingEdits:
    """Return the user's edits, which are the values that differ from the entries in `candidates`.

    `rows` come from candidates.tsv or from a file of decisions. `changed_ids` are the tasks whose files have changed,
    so their task.yaml may hold edits too.

    Raises InputError if a cell is not valid, or if one value was edited differently in two places.
    """
    in_tables: dict[str, Edits] = {}
    locations: dict[str, str] = {}
    for row in rows:
        if row.id not in candidates:
            _require_no_edits(row)
        elif edits := _edits_in_row(row, candidates[row.id]):
            if row.id in in_tables:
                _require_agreement(row.id, in_tables[row.id], locations[row.id], edits, row.location)
            in_tables[row.id] = in_tables.get(row.id, {}) | edits
            locations[row.id] = row.location

    everywhere = dict(in_tables)
    for task_id in sorted(changed_ids):
        stored = StoredTask.load(taskset, task_id)
        if edits := _edits_in_record(stored.task, candidates[task_id]):
            if task_id in in_tables:
                _require_agreement(task_id, in_tables[task_id], locations[task_id], edits, str(stored.folder.record))
            everywhere[task_id] = in_tables.get(task_id, {}) | edits
    return PendingEdits(in_tables, everywhere)


def _require_no_edits(row: TableRow) -> None:
    """Raise InputError if `row` has text in any column that the user can edit.

    This is called for a row of candidates.tsv whose id is missing or unknown, since edits in such a row would be lost.
    """
    if not any(row.cells.get(name, "").strip() for name in EDITABLE_COLUMNS):
        return
    problem = f"the unknown id {row.id!r}, perhaps read as a number" if row.id else "no id"
    raise InputError(f"{row.location} has {problem}; put the id back as text, or delete the row.")


def _require_agreement(task_id: str, first: Edits, first_location: str, second: Edits, second_location: str) -> None:
    """Raise InputError if `first` and `second`, two sets of edits to one task, give a column different values.

    Differences in white space are ignored. The two locations say where each set was made, for the error message.
    """
    for name in first:
        if name in second and first[name].split() != second[name].split():
            both = f"{first_location.rstrip(',')} and {second_location.rstrip(',')}"
            raise InputError(f"The {name} of {task_id} was edited differently in {both}; make the two agree.")


def _edits_in_row(row: TableRow, candidate: Candidate) -> Edits:
    """Return the cells of a candidates.tsv row that the user has changed, as a dict keyed by column name.

    The cells are compared with `candidate`. Raises InputError if a cell is not valid. These are not edits:

    - a deleted column
    - an empty role or prompt
    - the task's previous prompt (`candidate.replaced_draft`)
    - a role or prompt for a commit that did not become a task
    """
    edits: Edits = {}
    if "decision" in row.cells:
        decision = _read_choice(row, "decision", get_args(Decision))
        if decision != candidate.decision:
            edits["decision"] = decision
    if "note" in row.cells and not cell_matches(row.cells["note"], candidate.note):
        edits["note"] = from_cell(row.cells["note"])
    if not candidate.is_task:
        return edits
    if "role" in row.cells:
        role = _read_choice(row, "role", get_args(Role))
        if role and role != candidate.role:
            edits["role"] = role
    unedited_prompts = (candidate.prompt, candidate.replaced_draft, "")
    if not any(cell_matches(row.cells.get("prompt", ""), prompt) for prompt in unedited_prompts):
        edits["prompt"] = _read_prompt(row)
    return edits


def _read_choice(row: TableRow, column: str, allowed: tuple[str, ...]) -> str:
    """Return the cell in `column` of `row`, in lower case. Raises InputError unless it is empty or in `allowed`."""
    word = row.cells[column].strip().lower()
    if word and word not in allowed:
        choices = " or ".join(choice for choice in allowed if choice)
        raise InputError(f"{row.location} has the {column} {one_line(word, 40)!r}; write {choices}, or leave it empty.")
    return word


def _read_prompt(row: TableRow) -> str:
    """Return the prompt in a row. Raises InputError if a spreadsheet may have cut it short or run it as a formula."""
    cell = row.cells["prompt"]
    if len(cell) > _MAX_PROMPT_CHARACTERS:
        raise InputError(
            f"{row.location} has a prompt over {_MAX_PROMPT_CHARACTERS:,} characters; edit it in its task.yaml."
        )
    if cell.strip() in _FORMULA_ERRORS or cell.startswith(_LIBREOFFICE_ERROR_PREFIX):
        raise InputError(f"{row.location} has a formula's error as its prompt; retype it, starting with an apostrophe.")
    return from_cell(cell) + "\n"


def _edits_in_record(task: Task, candidate: Candidate) -> Edits:
    """Return the user's edits to the role and prompt in task.yaml, as new values by field name.

    `task` is read from task.yaml and `candidate` from candidates.jsonl, so any difference is an edit.
    """
    return {name: getattr(task, name) for name in RECORD_FIELDS if getattr(task, name) != getattr(candidate, name)}
