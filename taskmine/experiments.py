"""The Python API for running agents and reading their results."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandbox.isolation import Sandbox
from taskmine.api import Location, open_taskset
from taskmine.machines import machines
from tasks.parallel import Workers
from tasks.records import exposures
from tasks.records.episodes import Episode, Purpose, RunFolder, read_episodes
from tasks.records.task import Role, StoredTask
from workspace.errors import InputError
from workspace.taskset import TaskSet

if TYPE_CHECKING:
    from harnesses.agents import Agent
    from harnesses.harness import Harness
    from runner.estimate import Estimate
    from runner.gate import Gate
    from runner.report import Report
    from runner.running import Outcome, Runner
    from runner.schedule import Job
    from tasks.curation.desk import Desk

log = logging.getLogger("taskmine")


def find_agents(
    home: TaskSet,
    harnesses: "Sequence[str | type[Harness]]",
    model: str | None,
    base_url: str | None,
    needs_key: bool = True,
) -> "list[Agent]":
    from harnesses.agents import Model
    from harnesses.catalogue import find_agent
    from harnesses.models import Endpoint

    settings = home.settings()
    shared = Model(Endpoint.named(model, base_url, needs_key), settings.sampling) if model else None
    agents = [find_agent(wanted, settings.harnesses, home.root, shared) for wanted in dict.fromkeys(harnesses)]
    if len({agent.name for agent in agents}) < len(agents):
        raise InputError("Two of the harnesses have one `name`; give each its own.")
    return agents


def tasks_for(desk: "Desk", ids: Sequence[str], agents: "Sequence[Agent]") -> list[StoredTask]:
    """Less those that would send a provider a secret that nobody has decided on."""
    twins, decisions = desk.taskset.twins(), desk.settings.secrets
    rows = {name: desk.ledger.candidates.get(twins.get(name, name)) for name in ids}
    withheld = [
        name for name, row in rows.items() if row and any(decisions.get(key) != "accept" for key in row.secrets)
    ]
    if withheld := withheld * any(agent.model for agent in agents):
        log.info("Left out: %d with a secret that is not yet decided on, such as %s.", len(withheld), withheld[0])
    return [StoredTask.load(desk.taskset, name) for name in ids if name not in withheld]


def note_exposures(home: TaskSet, jobs: "Sequence[Job]") -> None:
    """The caller holds the task set's lock."""
    sent = {(job.stored.task.id, str(job.agent.model.endpoint)) for job in jobs if job.agent.model}
    exposures.log(home, "model", sorted(sent))


def runner_for(
    home: TaskSet,
    name: str,
    purpose: Purpose,
    place: tuple[Callable[[], Sandbox], Workers],
    caps: tuple[int | None, float | None],
) -> "Runner":
    from harnesses.meter import Purse
    from runner.running import Runner

    return Runner(RunFolder.named(home, name), home.settings(), *place, Purse(*caps), purpose)


def run(
    harnesses: "Sequence[str | type[Harness]]" = ("base",),
    taskset: Location | None = None,
    *,
    model: str | None = None,
    base_url: str | None = None,
    tasks: Sequence[str] = (),
    role: Role | None = None,
    everything: bool = False,
    twins: bool = False,
    repeats: int = 5,
    max_turns: int | Sequence[int] = (),
    wall_seconds: int | None = None,
    max_tokens: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    name: str = "main",
    dry_run: bool = False,
    sandbox: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    cluster_plaintext: bool = False,
    progress: bool = False,
) -> "Outcome | Estimate":
    """Play every task, harness and repeat that the named run does not have a verdict on yet."""
    from runner.running import due
    from runner.schedule import budget_for, schedule
    from tasks.curation.desk import Desk

    home = open_taskset(taskset).existing()
    agents = find_agents(home, [harnesses] if isinstance(harnesses, str) else harnesses, model, base_url, not dry_run)
    limits = {
        key: value
        for key, value in {"wall_seconds": wall_seconds, "max_tokens": max_tokens}.items()
        if value is not None
    }
    ladder = [
        limits | {"max_turns": turns} for turns in sorted({max_turns} if isinstance(max_turns, int) else set(max_turns))
    ] or [limits]
    with Desk.open(home) as desk:
        ids = desk.choose(tasks, everything)
        chosen = [
            s for s in tasks_for(desk, desk.with_twins(ids) if twins else ids, agents) if role in (None, s.task.role)
        ]
        budgets = [(stored, [budget_for(stored, desk.settings, rung) for rung in ladder]) for stored in chosen]
        if not (planned := list(schedule(name, budgets, agents, repeats)) if agents else []):
            raise InputError(
                "No task is kept or ready, so there is nothing to run; name one with --task, or pass --all."
            )
        waiting = due(planned, RunFolder.named(home, name).episodes())
        if dry_run:
            from runner.estimate import estimate

            return estimate(planned, waiting, desk.settings)
        note_exposures(home, waiting)
    with machines(home, sandbox, jobs, progress, cluster, cluster_plaintext) as place:
        return runner_for(home, name, "comparison", place, (max_total_tokens, max_cost)).run(planned)


def episodes(taskset: Location | None = None, *, runs: Sequence[str] = ()) -> list[Episode]:
    return read_episodes(open_taskset(taskset).existing(), runs)


def trace(episode_id: str, taskset: Location | None = None) -> dict[str, Any]:
    from runner.replay import read_trace

    return read_trace(open_taskset(taskset), episode_id)


def report(
    taskset: Location | None = None,
    *,
    runs: Sequence[str] = (),
    harnesses: Sequence[str] = (),
    role: Role | None = None,
    twins: bool = False,
    page: Location | None = None,
) -> "Report":
    """Over the named runs, or all but those of gates and audits. Tasks that have been dropped since are left out."""
    from runner.pages import write_report
    from runner.report import build_report
    from tasks.records.ledger import Ledger

    home = open_taskset(taskset).existing()
    rows = Ledger(home.ledger).candidates
    found = [e for e in read_episodes(home, runs) if (runs or e.purpose == "comparison") and bool(e.twin_of) == twins]
    if unknown := set(harnesses) - {episode.setup.harness for episode in found}:
        raise InputError(f"No episode is of the harness {min(unknown)}; check its name.")
    barred = {name for name, row in rows.items() if row.decision == "drop" or role not in (None, row.role)}
    if left_out := barred & {episode.twin_of or episode.task for episode in found}:
        log.info("Left out: the episodes of %d tasks that are dropped, or of another role.", len(left_out))
    found = [
        e for e in found if (e.twin_of or e.task) not in barred and (not harnesses or e.setup.harness in harnesses)
    ]
    if not found:
        raise InputError(f"{home.root} has no episodes to report{' on twins' * twins}; play some with `taskmine run`.")
    result = build_report(found)
    if page is not None:
        write_report(result, Path(page))
    return result


def gate(
    against: str,
    taskset: Location | None = None,
    *,
    baseline: str | None = None,
    harness: "str | type[Harness] | None" = None,
    model: str | None = None,
    base_url: str | None = None,
    size: int = 20,
    repeats: int = 3,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    name: str | None = None,
    sandbox: str | None = None,
    jobs: int | None = None,
    progress: bool = False,
) -> "Gate":
    """Play a fixed few tasks afresh, under the stored run's budgets. The harness and model default to its own."""
    from runner import gate as gating
    from runner.schedule import schedule
    from tasks.curation.desk import Desk

    home, name = open_taskset(taskset).existing(), name or f"gate-{datetime.now(timezone.utc):%Y%m%d-%H%M%S-%f}"
    if name == against:
        raise InputError("The gate would hold a run to itself; give --run another name.")
    stored_run = read_episodes(home, [against])
    known = {episode.setup.harness for episode in stored_run}
    arm = gating.baseline(stored_run, baseline or (harness if isinstance(harness, str) and harness in known else None))
    agents = find_agents(home, [harness or arm.setup.harness], model or arm.setup.model, base_url)
    with Desk.open(home) as desk:
        ran = [task for task in desk.choose(everything=True) if task in arm.cells]
        tasks = {stored.task.id: stored for stored in tasks_for(desk, ran, agents)}
        before = gating.subset(arm, tasks, size)
        budgets = [(tasks[task], [*filter(None, [cell.episodes[0].budget])]) for task, cell in before.items()]
        planned = list(schedule(name, budgets, agents, repeats))
        note_exposures(home, planned)
    with machines(home, sandbox, jobs, progress) as place:
        runner = runner_for(home, name, "gate", place, (max_total_tokens, max_cost))
        runner.run(planned)
    ids = {job.id for job in planned}
    return gating.judge(name, against, before, [episode for episode in runner.folder.episodes() if episode.id in ids])
