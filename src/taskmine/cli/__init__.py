"""One thin file for each command, and the options that they share."""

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
    address = click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler, whose workers run the sandboxes.")
    plain = click.option("--cluster-plaintext", is_flag=True, help="Allow a cluster without TLS, beyond loopback.")
    return address(plain(command))


def cap_options(command: Callable[..., Any]) -> Callable[..., Any]:
    cost = click.option("--max-cost", type=click.FloatRange(0), metavar="X", help="For the whole run, by `prices`.")
    tokens = click.option("--max-total-tokens", type=click.IntRange(1), metavar="N", help="For the whole run.")
    return tokens(cost(command))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def say(text: str = "") -> None:
    """Print a line that may hold a repository's text, which must not control the terminal."""
    click.echo(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
