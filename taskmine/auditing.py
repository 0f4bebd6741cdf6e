"""The Python API for canaries and the contamination audit."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from canaries import registry
from canaries.registry import Canary
from sandbox.isolation import Sandbox
from taskmine.api import Location, open_taskset
from taskmine.machines import machines, open_sandbox
from workspace import cache
from workspace.atomic import sweep
from workspace.errors import InputError
from workspace.taskset import TaskSet, held

if TYPE_CHECKING:
    from canaries.findings import Audit
    from runner.schedule import Job

_PATIENCE = 6 * 3600  # nobody is there to start an unattended audit again


def new_canary(taskset: Location | None = None, *, place: str = "") -> Canary:
    with (home := open_taskset(taskset)).locked():
        registry.mark_task_set(home)
        return registry.record(home, registry.mint(place))


def plant_canary(repo: Location, taskset: Location | None = None) -> Canary:
    """Write a canary into CANARY.md at the top of a working tree, for you to commit."""
    if not (folder := Path(repo).expanduser().resolve()).joinpath(".git").exists():
        raise InputError(f"{repo} is not the top of a git working tree; give the folder that holds `.git`.")
    with (home := open_taskset(taskset)).locked():
        registry.mark_task_set(home)
        return registry.plant(home, folder)


@contextmanager
def _checking_sandbox(home: TaskSet, name: str | None, rebuild: bool) -> Iterator[Sandbox]:
    """Rebuilding takes an empty cache of its own, so that nothing is reused and nobody else's work is disturbed."""
    if not rebuild:
        yield open_sandbox(home, name)
        return
    from taskmine.upkeep import clean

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
    from canaries.audit import Auditor, advise, keep
    from taskmine.experiments import find_agents, note_exposures, runner_for, tasks_for
    from tasks.curation.desk import Desk

    home = open_taskset(taskset).existing()
    if base_url and not model:
        raise InputError("--base-url names a server, but no model on it; pass --model too.")
    agents = find_agents(home, ["blind", harness], model, base_url) if model else []
    with held(home.audits, _PATIENCE), machines(home, sandbox, jobs, progress) as place:
        sweep(home.audits)
        now = datetime.now(timezone.utc)
        with Desk.open(home, _PATIENCE) as desk:
            ids, canaries = desk.with_twins(desk.choose(everything=everything)), registry.recorded(home)
            tasks, sendable = tasks_for(desk, ids, ()), {stored.task.id for stored in tasks_for(desk, ids, agents)}
            registry.mark_task_set(home)

        def before_sending(planned: "list[Job]") -> "list[Job]":
            with home.locked(_PATIENCE):
                note_exposures(home, allowed := [job for job in planned if job.stored.task.id in sendable])
            return allowed

        name = f"audit-{now:%Y%m%d-%H%M%S}"
        runner = runner_for(home, name, "audit", place, (max_total_tokens, None))
        checking = partial(_checking_sandbox, home, sandbox, rebuild)
        result = Auditor(home, tasks, canaries, runner, checking, agents, before_sending).audit(now, days, repeats)
        keep(home, result)
        with Desk.open(home, _PATIENCE) as desk:
            advise(desk, result)
    return result
