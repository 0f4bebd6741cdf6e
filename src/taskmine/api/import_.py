"""The Python API for other tools' formats."""

from pathlib import Path

from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError
from taskmine.curation.editor import TaskSetEditor
from taskmine.formats import harbor_jobs, humaneval


def import_harbor_job(
    folder: Location, taskset: Location | None = None, *, export: Location | None = None
) -> harbor_jobs.ImportedJob:
    """Bring a job's trials into results/. Those that were imported before are not counted again."""
    return harbor_jobs.import_job(open_taskset(taskset).existing(), Path(folder), Path(export) if export else None)


def import_humaneval(
    file: Location, taskset: Location | None = None, *, accept_license: str | None = None
) -> humaneval.ImportedTasks:
    """Write a task for each record of the pinned HumanEval.jsonl.gz."""
    if (accept_license or "").upper() != humaneval.LICENSE:
        raise InputError("HumanEval is OpenAI's, under the MIT licence; pass --accept-license MIT to accept that.")
    problems = humaneval.parse(humaneval.read_pinned(Path(file)), file)
    with TaskSetEditor.open(open_taskset(taskset)) as editor:
        return humaneval.add(editor, problems)
