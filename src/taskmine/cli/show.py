from pathlib import Path

import click

import taskmine
from taskmine.cli import json_option, print_json, print_table, say, taskset_option

_MOST_LINES = 30


@click.command("show")
@click.argument("episode", required=False)
@click.option("--run", "runs", multiple=True, metavar="NAME", help="List only these runs.")
@click.option("--full", is_flag=True, help="Leave no line out.")
@taskset_option
@json_option
def command(episode: str | None, runs: tuple[str, ...], full: bool, taskset: Path | None, as_json: bool) -> int:
    """Replay an episode. With none, or with a task's id, list the episodes."""
    from taskmine.runs.replay import told

    listed = [e for e in taskmine.episodes(taskset, runs=runs) if episode in (None, e.task)]
    if episode and len(listed) <= 1:
        trace = taskmine.trace(listed[0].id if listed else episode, taskset)
        print_json(trace) if as_json else say("\n".join(told(trace, None if full else _MOST_LINES)).expandtabs(4))
    elif as_json:
        print_json([found.model_dump() for found in listed])
    else:
        rows = sorted([e.id, e.run, e.setup.harness, e.ended, e.verdict] for e in listed)
        print_table([["episode", "run", "harness", "ended", "verdict"], *rows])
    return 0
