"""A twin has no row of its own: its prompt, role, budget and lists are its original's, renamed."""

import logging

from taskmine.core import documents
from taskmine.core.atomic import remove_folder
from taskmine.core.cache import digest
from taskmine.core.taskset import TaskSet
from taskmine.prompts import prompt_checks
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.task import StoredTask, Task
from taskmine.tasks.twins.record import Renaming, Twin
from taskmine.tasks.twins.text import Rewriter

log = logging.getLogger("taskmine")


def files_digest(task: Task) -> str:
    return digest(task.digests, task.environment)


def renamed_prompt(prompt: str, renaming: Renaming, theirs: Evidence, ours: Evidence) -> str:
    """An interface section that we wrote is written again from the twin's own evidence, which cannot be wrong."""
    text, _, section = prompt.partition(f"{prompt_checks.INTERFACE_HEADING}\n")
    if theirs.needs and set(section.splitlines()) == {f"- {need.statement}" for need in theirs.needs}:
        return prompt_checks.with_interface(Rewriter(renaming).prose(text), ours.needs)
    renamed = Rewriter(renaming).prose(prompt)
    lost = () if prompt_checks.missing(prompt, theirs) else tuple(prompt_checks.missing(renamed, ours))
    return prompt_checks.with_interface(renamed, lost) if lost else renamed


def inherited(original: Task, twin: Twin, theirs: Evidence, ours: Evidence) -> dict[str, object]:
    return {
        "prompt": renamed_prompt(original.prompt, twin.renaming, theirs, ours),
        "role": original.role,
        "budget": original.budget.model_dump(exclude_none=True),
        "fail_to_pass": sorted(twin.tests[test] for test in original.fail_to_pass),
        "pass_to_pass": sorted(twin.tests[test] for test in original.pass_to_pass),
    }


def follow(taskset: TaskSet, twin_id: str, original_id: str) -> None:
    original, folder = StoredTask.load(taskset, original_id), taskset.task(twin_id)
    task, twin = original.task, documents.load_json(Twin, folder.renaming)
    if twin.original_files != files_digest(task) or {*task.fail_to_pass, *task.pass_to_pass} - twin.tests.keys():
        log.info("The files or tests of %s changed, so its twin was removed; run `taskmine twin`.", original_id)
        remove_folder(folder.root)
        return
    evidence = (documents.load_json(Evidence, place.evidence) for place in (original.folder, folder))
    values, now = inherited(task, twin, *evidence), documents.load(Task, folder.record)
    wanted = Task.model_validate({**dict(now), **values})
    if stale := {key: value for key, value in values.items() if getattr(now, key) != getattr(wanted, key)}:
        documents.amend(folder.record, stale)
