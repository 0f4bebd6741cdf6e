"""The Python API for running agents and reading their results."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError
from taskmine.tasks.records.episodes import read_episodes
from taskmine.tasks.records.task import Role

if TYPE_CHECKING:
    from taskmine.runs.report import Report

log = logging.getLogger("taskmine")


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
    from taskmine.pages.report import write_report
    from taskmine.runs.report import build_report
    from taskmine.tasks.records.ledger import Ledger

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
