"""The Python API of `taskmine audit`, which looks for signs that a model was trained on the tasks."""

import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timezone
from functools import partial

from taskmine.api.clean import clean
from taskmine.api.machines import open_machines, open_sandbox
from taskmine.api.running import find_agents, make_episode_runner, record_exposures
from taskmine.api.tasksets import Location, open_taskset
from taskmine.canaries.advice import record_advice
from taskmine.canaries.audit import Auditor
from taskmine.canaries.episodes import BLIND_HARNESS
from taskmine.canaries.findings import Audit
from taskmine.canaries.history import audit_page_path, load_recent_audits, save_audit
from taskmine.canaries.registry import load_canaries, plant_in_task_set
from taskmine.core import cache
from taskmine.core.atomic import remove_partial_writes
from taskmine.core.errors import InputError
from taskmine.core.taskset import TaskSet, locked_folder
from taskmine.curation.editor import TaskSetEditor
from taskmine.curation.sending import sendable_tasks
from taskmine.pages.audit import write_audit_page
from taskmine.runs.schedule import PlannedEpisode
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.records.task import StoredTask

# An audit waits this long for a lock, because nobody is there to start a scheduled audit again.
_LOCK_WAIT_SECONDS = 6 * 3600


def audit(
    taskset: Location | None = None,
    *,
    model: str | None = None,
    base_url: str | None = None,
    harness: str = "base",
    repeats: int = 3,
    days: int = 21,
    max_total_tokens: int = 20_000_000,
    rebuild: bool = False,
    everything: bool = False,
    sandbox: str | None = None,
    jobs: int | None = None,
    progress: bool = False,
) -> Audit:
    """Check whether a model was trained on the tasks and whether the tasks still work. Return the findings.

    The findings are also saved in the task set's `audits/` folder, as data and as an HTML page. Advice on which tasks
    to stop using goes into candidates.tsv. `everything` includes the tasks that still await review. `rebuild` builds
    every test environment afresh. If the task set has no canary (a random string that reveals training on the tasks),
    one is added.

    Nothing is sent anywhere unless `model` is given. The model then uses `harness` to attempt each twin (a renamed copy
    of a task) and its original, up to `repeats` times. Only attempts from the last `days` days count. If the model
    cannot be reached, the failure goes into the result's `errors` and is not raised.
    """
    task_set = open_taskset(taskset).require_existing()
    if base_url and not model:
        raise InputError("--base-url names a server, but no model on it; pass --model too.")
    agents = find_agents(task_set, [BLIND_HARNESS, harness], model, base_url) if model else []

    with locked_folder(task_set.audits, _LOCK_WAIT_SECONDS), open_machines(task_set, sandbox, jobs, progress) as where:
        # Remove the unfinished files of any audit that was killed.
        remove_partial_writes(task_set.audits)
        now = datetime.now(timezone.utc)
        with TaskSetEditor.open(task_set, _LOCK_WAIT_SECONDS) as editor:
            task_ids = editor.with_twins(editor.choose(everything=everything))
            tasks = [StoredTask.load(task_set, task_id) for task_id in task_ids]
            sendable_ids = {stored.task.id for stored in sendable_tasks(editor, task_ids, agents)}
            # Read the canaries before planting any, because a canary that is created only now cannot have leaked.
            canaries = load_canaries(task_set)
            plant_in_task_set(task_set)
        auditor = Auditor(
            taskset=task_set,
            tasks=tasks,
            canaries=canaries,
            runner=make_episode_runner(
                task_set, f"audit-{now:%Y%m%d-%H%M%S}", "audit", where, (max_total_tokens, None)
            ),
            open_self_check_sandbox=partial(_self_check_sandbox, task_set, sandbox, rebuild),
            agents=agents,
            approve_sending=partial(_approve_sending, task_set, sendable_ids),
        )
        result = auditor.audit(now, days, repeats)
        _store_results(task_set, result)
    return result


def _approve_sending(
    task_set: TaskSet, sendable_ids: Collection[str], planned: Sequence[PlannedEpisode]
) -> list[PlannedEpisode]:
    """Return the `planned` attempts whose tasks may be sent to a model. `sendable_ids` lists those tasks.

    This also logs which model will see which task, in the task set's exposures.jsonl.
    """
    approved = [episode for episode in planned if episode.stored.task.id in sendable_ids]
    with task_set.locked(_LOCK_WAIT_SECONDS):
        record_exposures(task_set, approved)
    return approved


def _store_results(task_set: TaskSet, result: Audit) -> None:
    """Save an audit's findings and HTML page in `audits/`, and add the audit's advice to candidates.tsv.

    Each file is written atomically. The findings go first, so that an interruption never leaves a page or advice
    without the findings.
    """
    save_audit(task_set, result)
    write_audit_page(result, load_recent_audits(task_set), audit_page_path(task_set, result))
    with TaskSetEditor.open(task_set, _LOCK_WAIT_SECONDS) as editor:
        record_advice(editor, result)


@contextmanager
def _self_check_sandbox(task_set: TaskSet, name: str | None, rebuild: bool) -> Iterator[Sandbox]:
    """Yield the sandbox in which an audit checks that each task still works.

    `name` is "docker", "bubblewrap" or None for the configured one. With `rebuild`, the sandbox uses an empty temporary
    cache, so it has to build every environment afresh.
    """
    if rebuild:
        with _empty_cache():
            yield open_sandbox(task_set, name)
    else:
        yield open_sandbox(task_set, name)


@contextmanager
def _empty_cache() -> Iterator[None]:
    """Point $TASKMINE_CACHE at an empty temporary folder inside the `with` block, and delete that cache afterwards.

    Nothing in the usual cache is reused, and other commands that are using it are not disturbed.
    """
    usual_cache = os.environ.get("TASKMINE_CACHE", "")
    with tempfile.TemporaryDirectory(dir=cache.root()) as folder:
        os.environ["TASKMINE_CACHE"] = folder
        try:
            yield
        finally:
            try:
                # Removing the folder would not remove this cache's Docker volumes.
                clean()
            finally:
                os.environ["TASKMINE_CACHE"] = usual_cache
