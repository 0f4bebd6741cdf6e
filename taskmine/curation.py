"""The Python API for curating and checking a task set."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from taskmine.api import Location, open_taskset
from taskmine.machines import machines, workers
from tasks.curation.desk import Desk
from workspace.agents import Sampling
from workspace.documents import Record
from workspace.errors import InputError

if TYPE_CHECKING:
    from harvest.prompts.describe import Described
    from perturb.pipeline import Twinned
    from tasks.soundness.check import Check

_MAX_TOKENS = 8000


class Curated(Record):
    edits: dict[str, int]  # by column
    chosen: int  # kept, or ready and not dropped
    to_review: int
    dropped: int
    warnings: dict[str, str]  # by id, for the tasks whose prompts were edited


def curate(taskset: Location | None = None, *, table: Location | None = None) -> Curated:
    """Apply the edits in candidates.tsv, in each task.yaml and in one more table: all of them, or none."""
    if table is not None and not Path(table).is_file():
        raise InputError(f"{table} is not a file; give the table that the review page saved.")
    with Desk.open(open_taskset(taskset).existing()) as desk:
        found = desk.curate(Path(table) if table else None)
        rows = [desk.ledger.candidates[name] for name in desk.taskset.task_ids()]
    states = Counter(row.decision or row.status for row in rows)
    return Curated(
        edits=dict(Counter(column for edits in found.values() for column in edits)),
        chosen=states["keep"] + states["ready"],
        to_review=states["review"],
        dropped=states["drop"],
        warnings={row.id: row.reason for row in rows if row.reason and "prompt" in found.get(row.id, ())},
    )


def review(taskset: Location | None = None, *, output: Location | None = None) -> Path:
    """Write the review page, and give its path."""
    from tasks.curation.review import write_page

    with Desk.open(open_taskset(taskset).existing()) as desk:
        desk.curate()
        path = Path(output) if output else desk.taskset.root / "review.html"
        write_page(desk, path)
    return path


def check(
    ids: Sequence[str] = (),
    taskset: Location | None = None,
    *,
    everything: bool = False,
    again: bool = False,
    accept_edits: bool = False,
    sandbox: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    cluster_plaintext: bool = False,
    progress: bool = False,
) -> "list[Check]":
    """Prove tasks sound. One that was found sound, and has not been edited since, is only run `again` if asked."""
    from tasks.soundness import checking

    with Desk.open(open_taskset(taskset).existing()) as desk:
        chosen = desk.choose(ids, everything) if ids else desk.with_twins(desk.choose(ids, everything))
        for task_id in chosen if accept_edits else ():
            checking.accept_edits(desk, task_id)
        with machines(desk.taskset, sandbox, jobs, progress, cluster, cluster_plaintext) as (choose, pool):
            return checking.check_tasks(desk, chosen, choose, pool, again)


def twin(
    ids: Sequence[str] = (),
    taskset: Location | None = None,
    *,
    seed: int = 1,
    everything: bool = False,
    again: bool = False,
    sandbox: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    cluster_plaintext: bool = False,
    progress: bool = False,
) -> "list[Twinned]":
    """Write and validate renamed twins. One that this seed has already made is only made `again` if asked."""
    from perturb.pipeline import make_twins

    with Desk.open(open_taskset(taskset).existing()) as desk:
        chosen = desk.choose(ids, everything)
        with machines(desk.taskset, sandbox, jobs, progress, cluster, cluster_plaintext) as (choose, pool):
            return make_twins(desk, chosen, seed, choose, pool, again)


def describe(
    model: str,
    ids: Sequence[str] = (),
    taskset: Location | None = None,
    *,
    base_url: str | None = None,
    again: bool = False,
    jobs: int | None = None,
    progress: bool = False,
) -> "list[Described]":
    """Rewrite the drafts of the tasks that are not dropped. Each task's diff and tests are sent to the model."""
    from harnesses.models import Endpoint, Message
    from harnesses.models.client import Client
    from harvest.prompts.describe import describe

    home, client = open_taskset(taskset).existing(), Client(Endpoint.named(model, base_url))

    def ask(system: str, turns: Sequence[str]) -> str | None:
        said = [Message("assistant" if at % 2 else "user", text) for at, text in enumerate(turns)]
        reply = client.complete([Message("system", system), *said], Sampling(reply_tokens=_MAX_TOKENS))
        return None if reply.cut_off else reply.message.text.strip()

    with Desk.open(home) as desk:
        twins = home.twins()
        chosen = desk.choose([twins.get(name, name) for name in ids], everything=True)
        return describe(desk, chosen, ask, model, workers(jobs, progress), again)
