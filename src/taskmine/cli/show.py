"""The `taskmine show` command, which lists agents' recorded attempts, or prints one attempt step by step."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import taskmine
from taskmine.cli.options import json_option, taskset_option
from taskmine.cli.printing import print_json, print_table, print_text

if TYPE_CHECKING:
    from taskmine.tasks.records.episodes import Episode

_MAX_LINES = 30  # Without --full, a longer message or output is shortened.


@click.command("show")
@click.argument("episode", required=False)
@click.option("--run", "runs", multiple=True, metavar="NAME", help="List only these runs.")
@click.option("--full", is_flag=True, help="Leave no line out.")
@taskset_option
@json_option
def command(episode: str | None, runs: tuple[str, ...], full: bool, taskset: Path | None, as_json: bool) -> int:
    """Replay an episode. With none, or with a task's id, list the episodes."""
    records = taskmine.episodes(taskset, runs=runs)
    if episode is not None:
        records = [record for record in records if record.task == episode]
    if episode and len(records) <= 1:
        # The argument is the id of a task with only one episode, or else it names an episode itself.
        episode_id = records[0].id if records else episode
        _print_trace(taskmine.trace(episode_id, taskset), full, as_json)
    else:
        _print_episodes(records, as_json)
    return 0


def _print_trace(trace: dict[str, Any], full: bool, as_json: bool) -> None:
    from taskmine.runs.replay import render_trace

    if as_json:
        print_json(trace)
        return
    lines = render_trace(trace, None if full else _MAX_LINES)
    print_text("\n".join(lines).expandtabs(4))


def _print_episodes(records: "list[Episode]", as_json: bool) -> None:
    if as_json:
        print_json([record.model_dump() for record in records])
        return
    rows = sorted([record.id, record.run, record.setup.harness, record.ended, record.verdict] for record in records)
    print_table([["episode", "run", "harness", "ended", "verdict"], *rows])
