"""The Python API for other tools' formats."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from canaries.registry import canary_of
from taskmine.api import Location, open_sandbox, open_taskset
from tasks.curation.desk import Desk
from tasks.formats import harbor
from tasks.formats.bundle import Bundle, Terms
from tasks.formats.destination import Destination
from tasks.formats.manifest import Export, folder_names
from tasks.records import exposures
from tasks.records.task import StoredTask
from workspace.errors import InputError
from workspace.taskset import checked_id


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
        terms = _terms(desk, image, "the Harbor export")
        with destination.staging():
            for name, task_id in names.items():
                bundle = Bundle(StoredTask.load(desk.taskset, task_id), terms)
                destination.add(name, bundle, harbor.task_files(name, bundle, network))
            exposures.log(desk.taskset, "export", [(task_id, "harbor") for task_id in names.values()])
            return destination.swap()
