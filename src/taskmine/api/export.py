"""The Python API for other tools' formats."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from taskmine.api.machines import open_sandbox, workers
from taskmine.api.tasksets import Location, open_taskset
from taskmine.canaries.registry import canary_of
from taskmine.core.errors import InputError
from taskmine.core.taskset import checked_id
from taskmine.core.tree import write_folder
from taskmine.curation.editor import TaskSetEditor
from taskmine.formats import harbor, predictions, swebench
from taskmine.formats.bundle import Bundle, ExportOptions
from taskmine.formats.destination import Destination
from taskmine.formats.manifest import Export, folder_names
from taskmine.tasks.records import exposures
from taskmine.tasks.records.task import StoredTask

T = TypeVar("T")


def _chosen(
    editor: TaskSetEditor, ids: Sequence[str], everything: bool, twins: bool, limit: int | None
) -> dict[str, str]:
    """The ids to export, by their folders' names."""
    if limit is not None and limit < 1:
        raise InputError(f"--limit {limit} would export nothing; give 1 or more.")
    if repeated := [task_id for task_id, count in Counter(map(checked_id, ids)).items() if count > 1]:
        raise InputError(f"{repeated[0]} is named twice; name each task once.")
    if not (chosen := editor.choose(ids, everything)[:limit]):
        raise InputError("No task is kept or ready, so there is nothing to export; name some, or pass --all.")
    return folder_names(editor.with_twins(chosen) if twins else chosen)


def _terms(editor: TaskSetEditor, image: str | None, place: str) -> ExportOptions:
    image = image or os.environ.get("TASKMINE_IMAGE") or editor.settings.image
    if image and not re.fullmatch(r"[\w./:@{}-]+", image):
        raise InputError(f"{image!r} is not the name of an image; give one such as python:3.12.")
    sandbox = cache(partial(open_sandbox, editor.taskset, None))
    return ExportOptions(editor.settings, image, canary_of(editor.taskset, place).line, sandbox)


def _each(
    editor: TaskSetEditor, names: Mapping[str, str], terms: ExportOptions, job: Callable[[str, Bundle], T]
) -> dict[str, T]:
    """Side by side, since much of the time goes to git and to compression."""

    def one(name: str) -> tuple[str, T]:
        return name, job(name, Bundle(StoredTask.load(editor.taskset, names[name]), terms))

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
    with TaskSetEditor.open(open_taskset(taskset).existing()) as editor:
        names = _chosen(editor, ids, everything, twins, limit)
        destination = Destination(Path(folder), "harbor", names, overwrite)

        def write(name: str, bundle: Bundle) -> None:
            destination.add(name, bundle, harbor.task_files(name, bundle, network))

        with destination.staging():
            _each(editor, names, _terms(editor, image, "the Harbor export"), write)
            exposures.log(editor.taskset, "export", [(task_id, "harbor") for task_id in names.values()])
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
    with TaskSetEditor.open(open_taskset(taskset).existing()) as editor:
        names = _chosen(editor, ids, everything, twins, limit)
        destination = Destination(path.with_suffix(".images"), "swebench", names, overwrite, swebench.BUILD_SCRIPT)

        def write(name: str, bundle: Bundle) -> swebench.Row:
            files = swebench.image_files(bundle)
            instance = swebench.instance(name, bundle, files)
            destination.add(name, bundle, files, instance)
            return instance

        with destination.staging() as staged:
            instances = _each(editor, names, _terms(editor, image, "the SWE-bench export"), write)
            write_folder({swebench.BUILD_SCRIPT: swebench.build_script(instances)}, staged)
            exposures.log(editor.taskset, "export", [(task_id, "swebench") for task_id in names.values()])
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
