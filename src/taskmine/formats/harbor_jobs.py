"""A Harbor job, brought into `results/` as a run."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timezone
from functools import cache, lru_cache, partial
from pathlib import Path

from taskmine.core.agent_settings import Budget
from taskmine.core.atomic import write_file
from taskmine.core.cache import digest
from taskmine.core.documents import Record
from taskmine.core.errors import InputError
from taskmine.core.patches import make_patch
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import File, is_safe
from taskmine.formats.carried.files import unpack
from taskmine.formats.harbor_trials import RESULT_FILE, HarborTrial, Result, Spending
from taskmine.formats.manifest import MANIFEST_FILE, Exported, Manifest
from taskmine.tasks.records import exposures
from taskmine.tasks.records.episodes import AgentSetup, Ending, Episode, RunFolder, Usage
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.rules.overlay import overlay

NO_TURN_LIMIT = 1_000_000
# The limits that an attempt itself hits. Any other exception says nothing of the attempt.
_LIMITS: dict[str, Ending] = {
    "AgentTimeoutError": "time",
    "ContextLengthExceededError": "context",
    "ContextWindowExceededError": "context",
    "OutputLengthExceededError": "tokens",
    "OutputTokenExceededError": "tokens",
}


class ImportedJob(Record):
    run: str
    trials: int
    new: int  # the others were imported before
    passed: int
    failed: int
    errors: int
    unfinished: int  # started, with no result


def _trial_folders(job: Path) -> list[Path]:
    if not job.is_dir():
        raise InputError(f"{job} is not a folder; give a job's folder, such as jobs/NAME.")
    if inner := next(job.glob("*/job.log"), None):
        raise InputError(f"{job} holds whole jobs; give one of them, such as {inner.parent}.")
    folders = sorted({path.parent for name in (RESULT_FILE, "config.json") for path in job.glob(f"*/{name}")})
    if not any((folder / RESULT_FILE).exists() for folder in folders):
        raise InputError(f"{job} holds no finished trial; give a job's folder, such as jobs/NAME.")
    return folders


def _as_exported(trials: Sequence[HarborTrial], job: Path, export: Path | None) -> Iterator[Exported]:
    """A grade says it best, since the export may have been replaced. Trials with none need the manifest."""
    graded, find = {trial.name: trial.grade.exported for trial in trials if trial.grade}, cache(Manifest.find)
    if export and not find(export):
        raise InputError(f"{export} has no {MANIFEST_FILE}; give the folder that `export harbor` wrote.")
    for trial in trials:
        # Harbor records a task's path as it was typed, most often in a folder above the job's.
        typed = Path(trial.result.config.task.path or ".").parent
        places = [export] if export else [folder / typed for folder in (*job.absolute().parents, Path.cwd())]
        entries = (found.tasks.get(trial.name) for found in map(find, places) if found)
        known = trial.grade.exported if trial.grade else graded.get(trial.name) or next(filter(None, entries), None)
        if not known:
            raise InputError(
                f"No manifest of ours has {trial.result.task_name}, the task of {trial.folder}; "
                "pass --export with the folder that the job ran."
            )
        yield known


def _setup(result: Result) -> AgentSetup:
    agent, config, model = result.agent_info, result.config, result.agent_info.model_info
    design = config.agent.model_dump(include={"import_path", "options", "skills", "mcp_servers"}, exclude_defaults=True)
    design |= config.model_dump(include={"extra_instructions", "extra_instruction_paths"}, exclude_defaults=True)
    variables = {"runner": "harbor", "version": agent.version or "unknown"}
    return AgentSetup(
        harness=agent.name,
        model="/".join(filter(None, (model.provider, model.name))) if model else None,
        variables={**variables, "options": digest(design)[:8]} if design else variables,  # they may hold a key
    )


def _budget(result: Result, exported: Exported) -> Budget:
    config, agent = result.config, result.config.agent
    factor = config.timeout_multiplier if config.agent_timeout_multiplier is None else config.agent_timeout_multiplier
    seconds = min(agent.override_timeout_sec or exported.wall_seconds, agent.max_timeout_sec or math.inf) * factor
    turns = str(agent.options.get("max_turns"))
    return Budget(max_turns=(turns.isdecimal() and int(turns)) or NO_TURN_LIMIT, wall_seconds=max(round(seconds), 1))


def _error(trial: HarborTrial) -> str:
    """Why a trial is no attempt, if it is none. An exception's own words are left out, as they may hold a key."""
    result = trial.result
    if result.exception_info and result.exception_info.exception_type not in _LIMITS:
        return f"Harbor recorded {result.exception_info.exception_type}."
    if trial.oracle_failed:
        return "The solution's script failed."
    if result.reward not in (0, 1):
        return "It was not verified." if result.reward is None else f"Our verifier gives no reward of {result.reward}."
    return ""


def _episode(trial: HarborTrial, exported: Exported, run: str, repeat: int) -> Episode:
    result, error, spent = trial.result, _error(trial), trial.result.agent_result or Spending()
    limit = _LIMITS.get(result.exception_info.exception_type) if result.exception_info else None
    verdict = trial.grade.verdict if trial.grade else "passed" if result.reward else "failed"
    return Episode(
        id=_episode_id(trial),
        run=run,
        task=exported.task,
        task_version=exported.version,
        twin_of=exported.twin_of,
        setup=_setup(result),
        budget=_budget(result, exported),
        repeat=repeat,
        started=result.started_at.astimezone(timezone.utc).isoformat(timespec="seconds"),
        ended="error" if error else limit or "finished",
        passed=None if error else result.reward == 1,
        verdict="error" if error else verdict,
        tampered=bool(trial.grade and trial.grade.tampered),
        detail=error,
        seconds=result.seconds,
        usage=Usage(
            input_tokens=spent.n_input_tokens,
            cached_tokens=spent.n_cache_tokens,
            output_tokens=spent.n_output_tokens,
            cost=spent.cost_usd,
        ),
    )


def _episode_id(trial: HarborTrial) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", "-", trial.result.trial_name)[:100]


def _patch(trial: HarborTrial, stored: StoredTask) -> bytes | None:
    """None if it cannot be known: the task has changed, or the trial's artifacts are gone."""
    if not trial.grade or trial.grade.exported.version != stored.version or (changes := trial.changes()) is None:
        return None
    written = {path: File.of(file.data, file.mode) for path, file in unpack(changes).items() if is_safe(path)}
    return make_patch(stored.start, overlay(stored.start, written, changes)) if changes else b""


def import_job(taskset: TaskSet, job: Path, export: Path | None) -> ImportedJob:
    folders = _trial_folders(job)
    trials = [HarborTrial(folder) for folder in folders if (folder / RESULT_FILE).exists()]
    trials.sort(key=lambda trial: (trial.name, trial.result.started_at.timestamp()))
    pairs = list(zip(trials, _as_exported(trials, job, export), strict=True))
    if foreign := {exported.task for _, exported in pairs}.difference(taskset.task_ids(), taskset.twins()):
        raise InputError(f"{taskset.root} has no task {min(foreign)}; pass the --taskset that was exported.")
    # Named by Harbor's id for the job, so that a copy or a resumed job is the same run.
    run = RunFolder.named(taskset, f"harbor-{digest(trials[0].result.config.job_id or job.resolve().name)[:10]}")
    load = lru_cache(maxsize=1)(partial(StoredTask.load, taskset))
    with run.locked():
        episodes = {episode.id: episode for episode in run.episodes()}
        repeats = Counter((e.task, digest(e.setup)) for e in episodes.values() if e.passed is not None)
        new = []
        for trial, exported in (pair for pair in pairs if _episode_id(pair[0]) not in episodes):
            series = (exported.task, digest(_setup(trial.result)))
            episode = _episode(trial, exported, run.root.name, repeats[series] + 1)
            repeats[series] += episode.passed is not None
            if trajectory := trial.trajectory():
                write_file(run.trace(episode.id), json.dumps(trajectory, indent=1).encode())
                turns = sum(step.get("source") == "agent" for step in trajectory["steps"])
                episode = episode.model_copy(update={"turns": turns})
            if (patch := _patch(trial, load(exported.task))) is not None:
                write_file(run.patch(episode.id), patch)
            new.append(episode)
        with taskset.locked():
            exposures.log(taskset, "model", sorted({(e.task, e.setup.model) for e in new if e.setup.model}))
        run.record(new)
    episodes |= {episode.id: episode for episode in new}
    passed = Counter(episodes[_episode_id(trial)].passed for trial in trials)
    return ImportedJob(
        run=run.root.name,
        trials=len(trials),
        new=len(new),
        passed=passed[True],
        failed=passed[False],
        errors=passed[None],
        unfinished=len(folders) - len(trials),
    )
