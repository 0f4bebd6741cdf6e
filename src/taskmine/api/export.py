"""`taskmine.export_*`: writing tasks for Harbor or SWE-bench, and a run's attempts as SWE-bench predictions."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from taskmine.api.machines import local_workers, open_sandbox
from taskmine.api.tasksets import Location, open_taskset
from taskmine.canaries.registry import canary_for_place
from taskmine.core.errors import InputError
from taskmine.core.taskset import checked_id
from taskmine.core.tree import write_folder
from taskmine.curation.editor import TaskSetEditor
from taskmine.curation.secret_gate import SecretGate
from taskmine.formats import harbor, predictions, swebench
from taskmine.formats.bundle import ExportOptions, TaskBundle
from taskmine.formats.destination import ExportFolder
from taskmine.formats.manifest import Export, folder_names
from taskmine.tasks.records import exposures
from taskmine.tasks.records.ledger import Ledger
from taskmine.tasks.records.task import StoredTask

Result = TypeVar("Result")

# Matches names such as `python:3.12` and `registry.local/base-{python}@sha256:...`, which are safe in a Dockerfile.
_IMAGE_NAME = re.compile(r"[\w./:@{}-]+")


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
    """Export tasks to `folder` in Harbor's format, and return how the export differs from any earlier one.

    Pending edits to candidates.tsv are applied first. With no `ids`, this takes each task that the user marked `keep`,
    and each unmarked task with the status `ready`. `everything` adds the unmarked tasks that await review. `limit`
    takes only the first few tasks, and `twins` adds each task's twins.

    `image` is the Docker base image. The agent can reach only `allowed_hosts`. With `compose`, a Docker Compose file
    blocks the network in place of Harbor's own network setting.

    A task with a secret, such as an API key, is left out unless the user has accepted that secret as safe. This holds
    even for a task in `ids`. Bad input raises InputError and leaves the folder as it was.
    """
    network = harbor.HarborNetwork.from_options(allowed_hosts, compose)
    with TaskSetEditor.open(open_taskset(taskset).require_existing()) as editor:
        names = _choose_tasks(editor, ids, everything, twins, limit)
        destination = ExportFolder(Path(folder), "harbor", names, overwrite)

        def write(name: str, bundle: TaskBundle) -> None:
            destination.add(name, bundle, harbor.task_files(name, bundle, network))

        with destination.staging():
            _write_each_task(editor, names, _export_options(editor, image, "the Harbor export"), write)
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
    """Export tasks to `file` in SWE-bench's format, and return how the export differs from any earlier one.

    For NAME.jsonl, the files that build the Docker images go in NAME.images/. The result's `path` is that folder.
    `image` is the Docker base image.

    Pending edits to candidates.tsv are applied first. With no `ids`, this takes each task that the user marked `keep`,
    and each unmarked task with the status `ready`. `everything` adds the unmarked tasks that await review. `limit`
    takes only the first few tasks, and `twins` adds each task's twins.

    A task with a secret, such as an API key, is left out unless the user has accepted that secret as safe. This holds
    even for a task in `ids`.
    """
    path = Path(file)
    swebench.require_writable_file(path, overwrite, "canary")
    with TaskSetEditor.open(open_taskset(taskset).require_existing()) as editor:
        names = _choose_tasks(editor, ids, everything, twins, limit)
        destination = ExportFolder(path.with_suffix(".images"), "swebench", names, overwrite, swebench.BUILD_SCRIPT)

        def write(name: str, bundle: TaskBundle) -> swebench.SwebenchRow:
            files = swebench.image_files(bundle)
            instance = swebench.make_instance(name, bundle, files)
            destination.add(name, bundle, files, instance)
            return instance

        with destination.staging() as staged:
            instances = _write_each_task(editor, names, _export_options(editor, image, "the SWE-bench export"), write)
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
    """Write one agent's recorded patches to `file` for SWE-bench to grade, and return the tasks' ids.

    `run`, `harness`, `model` and `repeat` select the attempts. An argument may be left out if there is no choice, such
    as `run` when the task set has only one run. Raises InputError if no attempt is selected, or if several attempts at
    one task are selected.

    A task with a secret, such as an API key, is left out unless the user has accepted that secret as safe. That is
    because a patch quotes the task's code.
    """
    path = Path(file)
    existing = open_taskset(taskset).require_existing()
    swebench.require_writable_file(path, overwrite, "model_patch")
    episodes = predictions.choose_episodes(existing, run, harness, model, repeat)
    gate = SecretGate(existing, Ledger(existing.ledger), existing.settings().secrets)
    task_ids = _exportable_ids(gate, [episode.task for episode in episodes])
    rows = predictions.prediction_rows(existing, [episode for episode in episodes if episode.task in task_ids])
    with existing.locked():
        exposures.log(existing, "export", [(task_id, "predictions") for task_id in task_ids])
    swebench.write_rows(path, rows)
    return task_ids


def _choose_tasks(
    editor: TaskSetEditor, ids: Sequence[str], everything: bool, twins: bool, limit: int | None
) -> dict[str, str]:
    """Choose the tasks to export, and return `{folder name: task id}`.

    See `export_harbor` for the arguments. A task with a secret, such as an API key, is left out unless the user has
    accepted that secret as safe. Raises InputError if no task is left.
    """
    if limit is not None and limit < 1:
        raise InputError(f"--limit {limit} would export nothing; give 1 or more.")
    for task_id, count in Counter(checked_id(task_id) for task_id in ids).items():
        if count > 1:
            raise InputError(f"{task_id} is named twice; name each task once.")
    chosen = editor.choose(ids, everything)
    if not chosen:
        raise InputError("No task is kept or ready, so there is nothing to export; name some, or pass --all.")
    allowed = set(_exportable_ids(editor.secret_gate(), editor.with_twins(chosen) if twins else chosen))
    # The limit counts neither the tasks that were left out nor the twins that are added.
    exported = [task_id for task_id in chosen if task_id in allowed][:limit]
    if twins:
        exported = [task_id for task_id in editor.with_twins(exported) if task_id in allowed]
    return folder_names(exported)


def _exportable_ids(gate: SecretGate, ids: Sequence[str]) -> list[str]:
    """Return `ids` without the tasks that hold a secret (such as an API key) that the user has not accepted.

    Raises InputError if no task is left.
    """
    allowed = gate.allowed_ids(ids)
    if not allowed:
        raise InputError(
            "Every chosen task holds a secret that is not accepted, so there is nothing to export; "
            "see each task's `reason` in candidates.tsv."
        )
    return allowed


def _export_options(editor: TaskSetEditor, image: str | None, canary_place: str) -> ExportOptions:
    """Return the options that apply to every task of an export.

    The base image is `image`, or else $TASKMINE_IMAGE, or else the image in the settings. A malformed image name raises
    InputError.

    Exported files carry a canary: a random string that reveals a model trained on the files. `canary_place` labels that
    canary, as in "the Harbor export". The first use of a label creates and saves a new canary.
    """
    image = image or os.environ.get("TASKMINE_IMAGE") or editor.settings.image
    if image and not _IMAGE_NAME.fullmatch(image):
        raise InputError(f"{image!r} is not the name of an image; give one such as python:3.12.")
    shared_sandbox = cache(partial(open_sandbox, editor.taskset, None))
    return ExportOptions(editor.settings, image, canary_for_place(editor.taskset, canary_place).line, shared_sandbox)


def _write_each_task(
    editor: TaskSetEditor, names: Mapping[str, str], options: ExportOptions, write: Callable[[str, TaskBundle], Result]
) -> dict[str, Result]:
    """Call `write(name, bundle)` for each task, and return `{name: result}` in the order of `names`.

    `names` is `{folder name: task id}`, and `bundle` is the task's `TaskBundle`. The calls run in threads, since git
    and compression take much of the time.
    """

    def write_one(name: str) -> tuple[str, Result]:
        bundle = TaskBundle(StoredTask.load(editor.taskset, names[name]), options)
        return name, write(name, bundle)

    results = dict(local_workers(None, progress=False).results(write_one, list(names), "Exporting"))
    return {name: results[name] for name in names}
