from pathlib import Path
from typing import TYPE_CHECKING

import click

import taskmine
from taskmine.cli import json_option, print_json, say, taskset_option

if TYPE_CHECKING:
    from taskmine.canaries.registry import Canary


@click.group("canary")
def command() -> None:
    """Strings that show whether a model has read your code."""


def _as_json(canary: "Canary") -> None:
    print_json({key: getattr(canary, key) for key in ("id", "text", "line", "place", "minted")})


@command.command("new")
@click.option("--place", default="", metavar="TEXT", help="Where you will put it, for an audit to name.")
@taskset_option
@json_option
def new(place: str, taskset: Path | None, as_json: bool) -> int:
    """Mint a canary, record it, and print the line to plant."""
    canary = taskmine.new_canary(taskset, place=place)
    _as_json(canary) if as_json else say(canary.line)
    return 0


@command.command("plant")
@click.argument("repo", type=click.Path(path_type=Path))
@taskset_option
@json_option
def plant(repo: Path, taskset: Path | None, as_json: bool) -> int:
    """Write a canary into a working tree, for you to commit."""
    from taskmine.canaries.registry import FILE

    canary = taskmine.plant_canary(repo, taskset)
    _as_json(canary) if as_json else say(f"Canary {canary.id} is in {repo / FILE}; commit that file.")
    return 0
