"""The `taskmine clean` command, which frees the caches."""

from pathlib import Path

import click

import taskmine
from taskmine.cli.options import json_option, taskset_option
from taskmine.cli.printing import print_json, print_text


@click.command("clean")
@taskset_option
@json_option
def command(taskset: Path | None, as_json: bool) -> None:
    """Free the caches. Task sets are not touched, and environments are rebuilt when next needed."""
    freed = taskmine.clean()
    if as_json:
        print_json({"freed_bytes": freed})
    else:
        print_text(f"Freed {freed / 1e6:.0f} MB.")
