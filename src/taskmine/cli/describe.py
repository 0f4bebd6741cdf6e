"""`taskmine describe`: the command for having a model rewrite draft prompts."""

from pathlib import Path

import click

import taskmine
from taskmine.cli.options import base_url_option, json_option, taskset_option
from taskmine.cli.printing import format_count, print_json, print_text


@click.command("describe")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--model", required=True, metavar="M", help="openai/NAME or anthropic/NAME.")
@base_url_option
@click.option("--again", is_flag=True, help="Also the prompts that a model wrote before.")
@click.option("--jobs", type=click.IntRange(1), default=4, metavar="N", help="The most requests at once. Default: 4.")
@taskset_option
@json_option
def command(
    ids: tuple[str, ...], model: str, base_url: str | None, again: bool, jobs: int, taskset: Path | None, as_json: bool
) -> int:
    """Rewrite draft prompts with a model. A curator's words are never replaced.

    Each task's diff and failing tests are sent to the model.
    """
    results = taskmine.describe(model, ids, taskset, base_url=base_url, again=again, jobs=jobs, progress=True)
    if as_json:
        print_json([result.model_dump() for result in results])
    else:
        for result in results:
            print_text(f"{result.outcome:<9} {result.task}  {result.detail}".rstrip())
        rewritten = sum(result.outcome == "rewritten" for result in results)
        print_text(f"{rewritten} of {format_count(len(results), 'prompt')} rewritten.")
    return 3 if any(result.outcome == "error" for result in results) else 0
