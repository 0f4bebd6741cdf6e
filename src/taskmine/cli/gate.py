"""The `taskmine gate` command, which tells CI whether an agent has got worse since a stored run."""

from typing import Any

import click

import taskmine
from taskmine.cli.options import (
    base_url_option,
    cap_options,
    jobs_option,
    json_option,
    model_option,
    sandbox_option,
    taskset_option,
)
from taskmine.cli.printing import print_json, print_text


@click.command("gate")
@click.option("--against", required=True, metavar="RUN", help="The stored run.")
@click.option("--baseline", metavar="NAME", help="Which of its set-ups, if it has several.")
@click.option("--harness", metavar="H", help="Default: the baseline's, as it is today.")
@model_option
@base_url_option
@click.option("--size", type=click.IntRange(1), default=20, metavar="N", help="The most tasks. Default: 20.")
@click.option("--repeats", type=click.IntRange(1, 1000), default=3, metavar="N", help="Of each task. Default: 3.")
@cap_options
@click.option("--run", "name", metavar="NAME", help="To carry on a gate that was stopped. Default: a new one.")
@taskset_option
@sandbox_option
@jobs_option
@json_option
def command(as_json: bool, **options: Any) -> int:
    """Play a fixed few tasks in CI, and exit 1 on a measured drop from a stored run."""
    gate = taskmine.gate(**options, progress=True)
    if as_json:
        print_json(gate.model_dump())
    else:
        print_text(gate.verdict)
    return 1 if gate.dropped else 0
