"""Showing an audit's advice on each task to the user, in the `audit_advice` column of candidates.tsv."""

from collections.abc import Mapping

from taskmine.canaries.findings import Audit, Finding
from taskmine.curation.editor import TaskSetEditor


def record_advice(editor: TaskSetEditor, audit: Audit) -> None:
    """Save an audit's advice on each task, such as "Retire it", so that candidates.tsv shows it. No task is dropped.

    Advice is kept separately for each of the audit's checks. A check's earlier advice on a task is replaced or cleared
    only when the same check examines that task again.
    """
    rows = dict(editor.ledger.candidates)
    originals_by_twin = editor.taskset.twins()
    for finding in audit.checks:
        for task_id in finding.examined:
            if task_id not in rows:
                # A twin has no row. Advice on it goes into the row of its original.
                continue
            advice = dict(rows[task_id].advice)
            text = _advice_for_row(finding, task_id, originals_by_twin)
            if text:
                advice[finding.name] = text
            else:
                advice.pop(finding.name, None)
            rows[task_id] = rows[task_id].model_copy(update={"advice": advice})
    editor.ledger.record(rows.values())


def _advice_for_row(finding: Finding, task_id: str, originals_by_twin: Mapping[str, str]) -> str:
    """Return one audit check's advice on a task and on the task's twins, as one string that may be empty.

    `finding` is the check's result. `originals_by_twin` maps each twin's id to the id of its original task.
    """
    sentences = []
    if task_id in finding.advice:
        sentences.append(finding.advice[task_id])
    for advised_id, text in finding.advice.items():
        if originals_by_twin.get(advised_id) == task_id:
            sentences.append(f"{advised_id}: {text}")
    return " ".join(sentences)
