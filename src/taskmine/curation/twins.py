"""Keeping each twin up to date with the task that it was made from.

A twin is a copy of a task with its identifiers renamed. It has no row in candidates.tsv. Its prompt, role, budget,
fail_to_pass and pass_to_pass all come from the original task.
"""

import logging

from taskmine.core import documents
from taskmine.core.atomic import remove_folder
from taskmine.core.cache import digest
from taskmine.core.taskset import TaskSet
from taskmine.prompts import prompt_checks
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.ledger import Ledger
from taskmine.tasks.records.task import StoredTask, Task
from taskmine.tasks.twins.record import Renaming, Twin
from taskmine.tasks.twins.text import TextRenamer

log = logging.getLogger("taskmine")


def original_files_digest(task: Task) -> str:
    """Return a hash of a task's files and environment.

    A twin stores its original's hash, so that a later change to the original can be detected.
    """
    return digest(task.digests, task.environment)


def inherited_fields(
    original: Task, twin: Twin, original_evidence: Evidence, twin_evidence: Evidence
) -> dict[str, object]:
    """Return the task.yaml fields that a twin copies from its original task, as a dict.

    The prompt and the test ids are rewritten to use the twin's names. `original_evidence` lists the names and strings
    that the original's prompt must mention. `twin_evidence` is the same list for the twin.
    """
    return {
        "prompt": _renamed_prompt(original.prompt, twin.renaming, original_evidence, twin_evidence),
        "role": original.role,
        "budget": original.budget.model_dump(exclude_none=True),
        "fail_to_pass": sorted(twin.tests[test] for test in original.fail_to_pass),
        "pass_to_pass": sorted(twin.tests[test] for test in original.pass_to_pass),
    }


def _renamed_prompt(prompt: str, renaming: Renaming, original_evidence: Evidence, twin_evidence: Evidence) -> str:
    """Return a twin's prompt, made by applying `renaming` to the original task's `prompt`.

    The section "The result must provide:" is generated afresh if nobody has edited it. Otherwise the renamed prompt may
    lack a name or string that the twin's tests need. Such items are appended only if the original prompt was complete,
    because the twin's prompt must not say more than the original's.
    """
    text, _, interface = prompt.partition(f"{prompt_checks.INTERFACE_HEADING}\n")
    generated_lines = {f"- {need.statement}" for need in original_evidence.needs}
    if generated_lines and set(interface.splitlines()) == generated_lines:
        # Nobody has edited the interface section, so it is generated afresh, which is safer than renaming its words.
        return prompt_checks.with_interface(TextRenamer(renaming).prose(text), twin_evidence.needs)
    renamed = TextRenamer(renaming).prose(prompt)
    if prompt_checks.missing_needs(prompt, original_evidence):
        # The twin's prompt must not say more than the original's, or their results could not be compared.
        return renamed
    if lost := prompt_checks.missing_needs(renamed, twin_evidence):
        return prompt_checks.with_interface(renamed, lost)
    return renamed


def update_twins(taskset: TaskSet, ledger: Ledger) -> None:
    """Update each twin whose original task has changed, and record the update in `ledger`.

    The twin gets the original's prompt, role, budget and lists of tests. The twin is deleted instead if the original
    has different files, a different environment or a new test.
    """
    updated = {}
    for twin_id, original_id in taskset.twins().items():
        original = ledger.candidates.get(original_id)
        if original and original.twins_follow != original.task_digest and taskset.task(original_id).record.exists():
            _update_twin(taskset, twin_id, original_id)
            updated[original_id] = original.model_copy(update={"twins_follow": original.task_digest})
    ledger.record(updated.values())


def _update_twin(taskset: TaskSet, twin_id: str, original_id: str) -> None:
    """Copy the original task's prompt, role, budget, fail_to_pass and pass_to_pass into its twin's task.yaml.

    The twin is deleted instead if the original's files or environment changed, or if the original gained a test.
    """
    original = StoredTask.load(taskset, original_id)
    folder = taskset.task(twin_id)
    twin = documents.load_json(Twin, folder.renaming)
    new_tests = {*original.task.fail_to_pass, *original.task.pass_to_pass} - twin.tests.keys()
    if twin.original_files != original_files_digest(original.task) or new_tests:
        log.info("The files or tests of %s changed, so its twin was removed; run `taskmine twin`.", original_id)
        remove_folder(folder.root)
        return
    original_evidence = documents.load_json(Evidence, original.folder.evidence)
    twin_evidence = documents.load_json(Evidence, folder.evidence)
    values = inherited_fields(original.task, twin, original_evidence, twin_evidence)
    current = documents.load(Task, folder.record)
    wanted = Task.model_validate({**dict(current), **values})
    changes = {name: value for name, value in values.items() if getattr(current, name) != getattr(wanted, name)}
    if changes:
        documents.amend(folder.record, changes)
