"""Importing a Harbor job into a task set's `results/` folder, as one run.

A job is the folder that Harbor writes when it runs agents. It has a subfolder for each trial, which is one attempt at
one task.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from taskmine.core.atomic import write_file
from taskmine.core.cache import digest
from taskmine.core.documents import Record
from taskmine.core.errors import InputError
from taskmine.core.taskset import TaskSet
from taskmine.formats.harbor_episodes import agent_setup_of, episode_id_of, episode_of, patch_of
from taskmine.formats.harbor_trials import RESULT_FILE, HarborTrial
from taskmine.formats.manifest import MANIFEST_FILE, ExportedTask, Manifest
from taskmine.tasks.records import exposures
from taskmine.tasks.records.episodes import Episode, RunFolder
from taskmine.tasks.records.task import StoredTask


class ImportedJob(Record):
    """The result of importing a Harbor job: the name of its run in taskmine, and counts of its trials (attempts)."""

    run: str
    trials: int
    new: int  # How many trials this import added. The others were imported before.
    passed: int
    failed: int
    errors: int
    unfinished: int  # How many trials were started but have no result yet. They are not counted in `trials`.


class _IdentifiedTrial(NamedTuple):
    """A Harbor trial (one attempt at one task), with the id and version of the taskmine task that it ran."""

    trial: HarborTrial
    exported: ExportedTask


def import_job(taskset: TaskSet, job: Path, export: Path | None) -> ImportedJob:
    """Import the finished trials (attempts) in a Harbor `job` folder as one run, and count their outcomes.

    Trials that were imported before are counted, but not recorded again. `export` is the folder of exported tasks that
    the job ran. If `export` is None, the path that Harbor recorded is used. Raises InputError if the job cannot be
    read, or ran a task that the task set lacks.
    """
    folders = _trial_folders(job)
    trials = [HarborTrial(folder) for folder in folders if (folder / RESULT_FILE).exists()]
    trials.sort(key=lambda trial: (trial.task_folder_name, trial.result.started_at.timestamp()))
    identified = _identify_tasks(trials, job, export)
    unknown_tasks = {item.exported.task for item in identified}.difference(taskset.task_ids(), taskset.twins())
    if unknown_tasks:
        raise InputError(f"{taskset.root} has no task {min(unknown_tasks)}; pass the --taskset that was exported.")
    # The run is named after Harbor's id for the job, so that a copied or resumed job is the same run.
    job_id = trials[0].result.config.job_id or job.resolve().name
    run = RunFolder.named(taskset, f"harbor-{digest(job_id)[:10]}")
    with run.locked():
        earlier = {episode.id: episode for episode in run.episodes()}
        pending = [item for item in identified if episode_id_of(item.trial) not in earlier]
        new = _record_trials(taskset, run, pending, earlier.values())
    episodes = earlier | {episode.id: episode for episode in new}
    counts = Counter(episodes[episode_id_of(trial)].passed for trial in trials)
    return ImportedJob(
        run=run.root.name,
        trials=len(trials),
        new=len(new),
        passed=counts[True],
        failed=counts[False],
        errors=counts[None],
        unfinished=len(folders) - len(trials),
    )


def _trial_folders(job: Path) -> list[Path]:
    """Return the subfolders of a Harbor job that each hold one trial (attempt), whether finished or not.

    Raises InputError if `job` is not the folder of a single job, or if no trial has finished.
    """
    if not job.is_dir():
        raise InputError(f"{job} is not a folder; give a job's folder, such as jobs/NAME.")
    if inner_log := next(job.glob("*/job.log"), None):
        raise InputError(f"{job} holds whole jobs; give one of them, such as {inner_log.parent}.")
    finished = {path.parent for path in job.glob(f"*/{RESULT_FILE}")}
    if not finished:
        raise InputError(f"{job} holds no finished trial; give a job's folder, such as jobs/NAME.")
    started = {path.parent for path in job.glob("*/config.json")}
    return sorted(finished | started)


def _identify_tasks(trials: Sequence[HarborTrial], job: Path, export: Path | None) -> list[_IdentifiedTrial]:
    """Pair each Harbor trial (attempt) with the id and version of its task.

    The trial's own grade.json is tried first, because the export may have been replaced since the job ran. Next comes
    the grade of another trial at the same task. The last resort is the manifest in the `export` folder, or in a folder
    near `job` if `export` is None. Raises InputError if a task cannot be identified.
    """
    find_manifest = cache(Manifest.find)
    if export and not find_manifest(export):
        raise InputError(f"{export} has no {MANIFEST_FILE}; give the folder that `export harbor` wrote.")
    from_grades = {trial.task_folder_name: trial.grade.exported for trial in trials if trial.grade}
    identified = []
    for trial in trials:
        if trial.grade:
            exported = trial.grade.exported
        elif trial.task_folder_name in from_grades:
            exported = from_grades[trial.task_folder_name]
        else:
            places = [export] if export else _likely_export_folders(trial, job)
            exported = _from_manifests(trial, places, find_manifest)
        identified.append(_IdentifiedTrial(trial, exported))
    return identified


def _likely_export_folders(trial: HarborTrial, job: Path) -> list[Path]:
    """Return the folders that may hold the exported task that a Harbor trial (attempt) ran, likeliest first.

    Harbor records the task's path as the user typed it, so the path may be relative. The path is joined to each folder
    above `job`, since the user most likely worked there, and lastly to the current folder.
    """
    typed = Path(trial.result.config.task.path or ".").parent
    return [folder / typed for folder in (*job.absolute().parents, Path.cwd())]


def _from_manifests(
    trial: HarborTrial, folders: Sequence[Path], find_manifest: Callable[[Path], Manifest | None]
) -> ExportedTask:
    """Return the id and version of the task that a Harbor trial ran, by looking it up in exports' manifests.

    The first of `folders` whose manifest lists the task is used. Raises InputError if none lists it.
    """
    for folder in folders:
        manifest = find_manifest(folder)
        if manifest and trial.task_folder_name in manifest.tasks:
            return manifest.tasks[trial.task_folder_name]
    raise InputError(
        f"No manifest of ours has {trial.result.task_name}, the task of {trial.folder}; "
        "pass --export with the folder that the job ran."
    )


def _record_trials(
    taskset: TaskSet, run: RunFolder, pending: Sequence[_IdentifiedTrial], earlier: Iterable[Episode]
) -> list[Episode]:
    """Record each `pending` Harbor trial as an episode (an attempt) in `run`, and return the new episodes.

    This also saves each trial's trace and patch, if any, and logs which model saw which task.

    Each agent's attempts at a task are numbered 1, 2, 3 and so on, continuing from the `earlier` episodes. A trial that
    ended in an error does not use up a number.
    """
    attempts = Counter((episode.task, digest(episode.setup)) for episode in earlier if episode.passed is not None)
    load_task = lru_cache(maxsize=1)(partial(StoredTask.load, taskset))  # The trials of one task come together.
    episodes = []
    for trial, exported in pending:
        series = (exported.task, digest(agent_setup_of(trial.result)))
        episode = episode_of(trial, exported, run.root.name, repeat=attempts[series] + 1)
        if episode.passed is not None:
            attempts[series] += 1
        if trajectory := trial.read_trajectory():
            write_file(run.trace(episode.id), json.dumps(trajectory, indent=1).encode())
            turns = sum(step.get("source") == "agent" for step in trajectory["steps"])
            episode = episode.model_copy(update={"turns": turns})
        patch = patch_of(trial, load_task(exported.task))
        if patch is not None:
            write_file(run.patch(episode.id), patch)
        episodes.append(episode)
    seen_by_models = {(episode.task, episode.setup.model) for episode in episodes if episode.setup.model}
    with taskset.locked():
        exposures.log(taskset, "model", sorted(seen_by_models))
    run.record(episodes)
    return episodes
