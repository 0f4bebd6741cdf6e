"""Importing a Harbor job, which is a folder of trials, into a task set's `results/` as one run."""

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
    """The run that a Harbor job became, and the counts of the job's trials."""

    run: str
    trials: int
    new: int  # The other trials were imported before.
    passed: int
    failed: int
    errors: int
    unfinished: int  # These were started, but have no result yet.


class _IdentifiedTrial(NamedTuple):
    """A trial, with the version of our task that it ran."""

    trial: HarborTrial
    exported: ExportedTask


def import_job(taskset: TaskSet, job: Path, export: Path | None) -> ImportedJob:
    """Record the job's finished trials that are not yet in the task set, and return the counts of all its trials.

    `export` is the folder of the export that the job ran; with None it is looked for. Raises InputError if the job
    cannot be read, or ran a task that the task set lacks.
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
    """Return the folders of a job's trials, finished or not. Raises InputError unless at least one has finished."""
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
    """Find out which version of which task each trial ran.

    A trial's own grade is the best source, since the export may have been replaced since. The next best is the grade of
    another trial of the same task, and the last is the export's manifest.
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
    """Return where the export may be. Harbor records a task's path as it was typed, mostly above the job's folder."""
    typed = Path(trial.result.config.task.path or ".").parent
    return [folder / typed for folder in (*job.absolute().parents, Path.cwd())]


def _from_manifests(
    trial: HarborTrial, folders: Sequence[Path], find_manifest: Callable[[Path], Manifest | None]
) -> ExportedTask:
    """Return a trial's task from the first of these folders whose manifest has it. Raises InputError if none has."""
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
    """Write an episode, a trace and a patch for each trial, log which models saw which tasks, and return the episodes.

    Repeats are numbered on from the `earlier` episodes, for each task and set-up. An error uses up no number.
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
