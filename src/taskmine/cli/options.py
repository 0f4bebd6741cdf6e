"""The command-line options that several commands share."""

from collections.abc import Callable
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
