"""The Python API for canaries and the contamination audit."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from functools import partial
from typing import TYPE_CHECKING

from taskmine.api.machines import machines, open_sandbox
from taskmine.api.tasksets import Location, open_taskset
from taskmine.canaries import registry
from taskmine.core import cache
from taskmine.core.atomic import sweep
from taskmine.core.errors import InputError
from taskmine.core.taskset import TaskSet, locked_folder
from taskmine.sandbox.isolation import Sandbox

if TYPE_CHECKING:
    from taskmine.canaries.findings import Audit
    from taskmine.runs.schedule import PlannedEpisode

_PATIENCE = 6 * 3600  # nobody is there to start an unattended audit again


@contextmanager
def _checking_sandbox(home: TaskSet, name: str | None, rebuild: bool) -> Iterator[Sandbox]:
    """Rebuilding takes an empty cache of its own, so that nothing is reused and nobody else's work is disturbed."""
    if not rebuild:
        yield open_sandbox(home, name)
        return
    from taskmine.api.clean import clean

    usual = os.environ.get("TASKMINE_CACHE", "")
    with tempfile.TemporaryDirectory(dir=cache.root()) as empty:
        os.environ["TASKMINE_CACHE"] = empty
        try:
            yield open_sandbox(home, name)
        finally:
            try:
                clean()
            finally:
                os.environ["TASKMINE_CACHE"] = usual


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
) -> "Audit":
    """Check that the task set can still be believed. Episodes are played only if a model is named."""
    from taskmine.api.running import find_agents, note_exposures, runner_for
    from taskmine.canaries.audit import Auditor, advise, keep
    from taskmine.curation.editor import TaskSetEditor
    from taskmine.curation.sending import sendable_tasks

    home = open_taskset(taskset).existing()
    if base_url and not model:
        raise InputError("--base-url names a server, but no model on it; pass --model too.")
    agents = find_agents(home, ["blind", harness], model, base_url) if model else []
    with locked_folder(home.audits, _PATIENCE), machines(home, sandbox, jobs, progress) as place:
        sweep(home.audits)
        now = datetime.now(timezone.utc)
        with TaskSetEditor.open(home, _PATIENCE) as editor:
            ids, canaries = editor.with_twins(editor.choose(everything=everything)), registry.recorded(home)
            tasks, sendable = (
                sendable_tasks(editor, ids, ()),
                {stored.task.id for stored in sendable_tasks(editor, ids, agents)},
            )
            registry.mark_task_set(home)

        def before_sending(planned: "list[PlannedEpisode]") -> "list[PlannedEpisode]":
            with home.locked(_PATIENCE):
                note_exposures(home, allowed := [job for job in planned if job.stored.task.id in sendable])
            return allowed

        name = f"audit-{now:%Y%m%d-%H%M%S}"
        runner = runner_for(home, name, "audit", place, (max_total_tokens, None))
        checking = partial(_checking_sandbox, home, sandbox, rebuild)
        result = Auditor(home, tasks, canaries, runner, checking, agents, before_sending).audit(now, days, repeats)
        keep(home, result)
        with TaskSetEditor.open(home, _PATIENCE) as editor:
            advise(editor, result)
    return result
