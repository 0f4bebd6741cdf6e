"""The `taskmine canary` commands, which put random strings in private text to reveal a model trained on that text."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import taskmine
from taskmine.cli.options import json_option, taskset_option
from taskmine.cli.printing import print_json, print_text

if TYPE_CHECKING:
    from taskmine.canaries.registry import Canary


@click.group("canary")
def command() -> None:
    """Make and plant strings that show whether a model has read your code."""


def _print_canary_json(canary: "Canary") -> None:
    """Print a canary (a random string to put in private text) as JSON, leaving out the seed that it is derived from."""
    print_json(
        {"id": canary.id, "text": canary.text, "line": canary.line, "place": canary.place, "minted": canary.minted}
    )


@command.command("new")
@click.option("--place", default="", metavar="TEXT", help="Where you will put it, for an audit to name.")
@taskset_option
@json_option
def new(place: str, taskset: Path | None, as_json: bool) -> int:
    """Mint a canary, record it, and print the line to plant."""
    canary = taskmine.new_canary(taskset, place=place)
    if as_json:
        _print_canary_json(canary)
    else:
        print_text(canary.line)
    return 0


@command.command("plant")
@click.argument("repo", type=click.Path(path_type=Path))
@taskset_option
@json_option
def plant(repo: Path, taskset: Path | None, as_json: bool) -> int:
    """Write a canary into a working tree, for you to commit."""
    from taskmine.canaries.registry import CANARY_FILE

    canary = taskmine.plant_canary(repo, taskset)
    if as_json:
        _print_canary_json(canary)
    else:
        print_text(f"Canary {canary.id} is in {repo / CANARY_FILE}; commit that file.")
    return 0
