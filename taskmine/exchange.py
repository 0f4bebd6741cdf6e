"""The Python API for other tools' formats."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from canaries.registry import canary_of
from sandbox.tree import write_folder
from taskmine.api import Location, open_taskset
from taskmine.machines import open_sandbox, workers
from tasks.curation.desk import Desk
from tasks.formats import harbor, harbor_jobs, humaneval, predictions, swebench
from tasks.formats.bundle import Bundle, Terms
from tasks.formats.destination import Destination
from tasks.formats.manifest import Export, folder_names
from tasks.records import exposures
from tasks.records.task import StoredTask
from workspace.errors import InputError
from workspace.taskset import checked_id

T = TypeVar("T")


def _chosen(desk: Desk, ids: Sequence[str], everything: bool, twins: bool, limit: int | None) -> dict[str, str]:
    """The ids to export, by their folders' names."""
    if limit is not None and limit < 1:
        raise InputError(f"--limit {limit} would export nothing; give 1 or more.")
    if repeated := [task_id for task_id, count in Counter(map(checked_id, ids)).items() if count > 1]:
        raise InputError(f"{repeated[0]} is named twice; name each task once.")
    if not (chosen := desk.choose(ids, everything)[:limit]):
        raise InputError("No task is kept or ready, so there is nothing to export; name some, or pass --all.")
    return folder_names(desk.with_twins(chosen) if twins else chosen)


def _terms(desk: Desk, image: str | None, place: str) -> Terms:
    image = image or os.environ.get("TASKMINE_IMAGE") or desk.settings.image
    if image and not re.fullmatch(r"[\w./:@{}-]+", image):
        raise InputError(f"{image!r} is not the name of an image; give one such as python:3.12.")
    sandbox = cache(partial(open_sandbox, desk.taskset, None))
    return Terms(desk.settings, image, canary_of(desk.taskset, place).line, sandbox)


def _each(desk: Desk, names: Mapping[str, str], terms: Terms, job: Callable[[str, Bundle], T]) -> dict[str, T]:
    """Side by side, since much of the time goes to git and to compression."""

    def one(name: str) -> tuple[str, T]:
        return name, job(name, Bundle(StoredTask.load(desk.taskset, names[name]), terms))

    done = dict(workers(None, progress=False).results(one, list(names), "Exporting"))
    return {name: done[name] for name in names}


def export_harbor(
    folder: Location,
    taskset: Location | None = None,
    *,
    ids: Sequence[str] = (),
    everything: bool = False,
    twins: bool = False,
    limit: int | None = None,
    overwrite: bool = False,
    image: str | None = None,
    allowed_hosts: Sequence[str] = (),
    compose: bool = False,
) -> Export:
    """Write a Harbor task for each chosen task. If anything is wrong, the folder stays as it was."""
    network = harbor.Network.checked(allowed_hosts, compose)
    with Desk.open(open_taskset(taskset).existing()) as desk:
        names = _chosen(desk, ids, everything, twins, limit)
        destination = Destination(Path(folder), "harbor", names, overwrite)

        def write(name: str, bundle: Bundle) -> None:
            destination.add(name, bundle, harbor.task_files(name, bundle, network))

        with destination.staging():
            _each(desk, names, _terms(desk, image, "the Harbor export"), write)
            exposures.log(desk.taskset, "export", [(task_id, "harbor") for task_id in names.values()])
            return destination.swap()


def export_swebench(
    file: Location,
    taskset: Location | None = None,
    *,
    ids: Sequence[str] = (),
    everything: bool = False,
    twins: bool = False,
    limit: int | None = None,
    overwrite: bool = False,
    image: str | None = None,
) -> Export:
    """Write NAME.jsonl, and what builds its images in NAME.images/, whose path is the result's."""
    path = Path(file)
    swebench.checked_file(path, overwrite, "canary")
    with Desk.open(open_taskset(taskset).existing()) as desk:
        names = _chosen(desk, ids, everything, twins, limit)
        destination = Destination(path.with_suffix(".images"), "swebench", names, overwrite, swebench.BUILD_SCRIPT)

        def write(name: str, bundle: Bundle) -> swebench.Row:
            files = swebench.image_files(bundle)
            instance = swebench.instance(name, bundle, files)
            destination.add(name, bundle, files, instance)
            return instance

        with destination.staging() as staged:
            instances = _each(desk, names, _terms(desk, image, "the SWE-bench export"), write)
            write_folder({swebench.BUILD_SCRIPT: swebench.build_script(instances)}, staged)
            exposures.log(desk.taskset, "export", [(task_id, "swebench") for task_id in names.values()])
            export = destination.swap()
        swebench.write_rows(path, instances.values())
        return export


def export_predictions(
    file: Location,
    taskset: Location | None = None,
    *,
    run: str | None = None,
    harness: str | None = None,
    model: str | None = None,
    repeat: int | None = None,
    overwrite: bool = False,
) -> list[str]:
    """Write one set-up's attempts in one repeat as SWE-bench's predictions, and give their tasks' ids."""
    path, home = Path(file), open_taskset(taskset).existing()
    swebench.checked_file(path, overwrite, "model_patch")
    episodes = predictions.choose(home, run, harness, model, repeat)
    rows = predictions.rows(home, episodes)
    with home.locked():
        exposures.log(home, "export", [(episode.task, "predictions") for episode in episodes])
    swebench.write_rows(path, rows)
    return [episode.task for episode in episodes]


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
    with Desk.open(open_taskset(taskset)) as desk:
        return humaneval.add(desk, problems)
