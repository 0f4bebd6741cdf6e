"""The `taskmine review` command, which writes an HTML page for reading tasks and keeping or dropping them."""

from pathlib import Path

import click

import taskmine
from taskmine.cli.options import json_option, taskset_option
from taskmine.cli.printing import print_json, print_text


@click.command("review")
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Default: review.html in the task set.",
)
@taskset_option
@json_option
def command(output: Path | None, taskset: Path | None, as_json: bool) -> None:
    """Write a page for reading the tasks and deciding on them."""
    page = taskmine.review(taskset, output=output).resolve()
    if as_json:
        print_json({"page": str(page)})
    else:
        print_text(f"Open {page} in a browser. It holds solutions and hidden tests, so keep it private.")
