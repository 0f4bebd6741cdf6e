"""The command line: one thin file for each command, which calls the Python API and prints its result.

`taskmine --help` imports every command's file, so those files import the rest of taskmine only inside functions.
"""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

taskset_option = click.option(
    "--taskset", type=click.Path(path_type=Path), metavar="DIR", help="Default: $TASKMINE_TASKSET, or ./taskset."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
all_option = click.option("--all", "everything", is_flag=True, help="Also the tasks that are still to review.")
sandbox_option = click.option(
    "--sandbox", type=click.Choice(["docker", "bubblewrap"]), help="Default: Docker if it can be used, else bubblewrap."
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="The most sandboxes at once. Default: the cores."
)

model_option = click.option("--model", metavar="M", help="openai/NAME or anthropic/NAME.")
base_url_option = click.option("--base-url", metavar="URL", help="A compatible server of your own.")
role_option = click.option(
    "--role", type=click.Choice(["holdout", "dev", "train"]), help="Only the tasks of this role."
)


def cluster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the options that send its sandboxes to a Dask cluster."""
    address_option = click.option(
        "--cluster", metavar="ADDRESS", help="A Dask scheduler, whose workers run the sandboxes."
    )
    plaintext_option = click.option(
        "--cluster-plaintext", is_flag=True, help="Allow a cluster without TLS, beyond loopback."
    )
    return address_option(plaintext_option(command))


def cap_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the options that cap the tokens and the cost of a whole run."""
    tokens_option = click.option("--max-total-tokens", type=click.IntRange(1), metavar="N", help="For the whole run.")
    cost_option = click.option(
        "--max-cost", type=click.FloatRange(0), metavar="X", help="For the whole run, by `prices`."
    )
    return tokens_option(cost_option(command))


def print_json(value: object) -> None:
    """Print a value as indented JSON."""
    click.echo(json.dumps(value, indent=2))


def say(text: str = "") -> None:
    """Print text with its control characters blanked, so that a repository's content cannot control the terminal."""
    # This matches every control character but the line feed, such as the escape in "\x1b[2J", which clears the screen.
    click.echo(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows of cells as left-aligned columns. Every row must have the same number of cells."""
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    say("\n".join(lines))


def counted(count: int, noun: str) -> str:
    """Write a number with a noun that takes a regular plural, such as "1 task" or "3 tasks"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"
