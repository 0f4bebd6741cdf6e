"""The Python API behind `taskmine import`."""

from pathlib import Path

from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError
from taskmine.curation.editor import TaskSetEditor
from taskmine.formats import harbor_jobs, humaneval


def import_harbor_job(
    folder: Location, taskset: Location | None = None, *, export: Location | None = None
) -> harbor_jobs.ImportedJob:
    """Import the attempts in a Harbor job's `folder` as a run in the task set, and return counts of their outcomes.

    Attempts that were imported before are not recorded again. `export` is the folder of exported tasks that the job
    ran, and is needed only if that folder has moved.
    """
    return harbor_jobs.import_job(
        open_taskset(taskset).require_existing(), Path(folder), Path(export) if export else None
    )


def import_humaneval(
    file: Location, taskset: Location | None = None, *, accept_license: str | None = None
) -> humaneval.ImportedTasks:
    """Add a task for each problem in OpenAI's HumanEval.jsonl.gz. Return the ids and the number of new tasks.

    Raises InputError unless `accept_license` is "MIT". Only one version of the file is accepted, so a file with a
    different SHA-256 raises InputError too.
    """
    if (accept_license or "").upper() != humaneval.LICENSE:
        raise InputError("HumanEval is OpenAI's, under the MIT licence; pass --accept-license MIT to accept that.")
    problems = humaneval.parse_problems(humaneval.read_pinned(Path(file)), file)
    with TaskSetEditor.open(open_taskset(taskset)) as editor:
        return humaneval.add_problems(editor, problems)
