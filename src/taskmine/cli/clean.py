"""The `taskmine clean` command, which frees the caches."""

from pathlib import Path

import click

import taskmine
from taskmine.cli import json_option, print_json, say, taskset_option


@click.command("clean")
@taskset_option
@json_option
def command(taskset: Path | None, as_json: bool) -> None:
    """Free the caches. Task sets are not touched, and environments are rebuilt when next needed."""
    freed = taskmine.clean()
    if as_json:
        print_json({"freed_bytes": freed})
    else:
        say(f"Freed {freed / 1e6:.0f} MB.")
