"""The `taskmine curate` command, which keeps, drops and edits tasks as the user has asked."""

from pathlib import Path

import click

import taskmine
from taskmine.cli.options import json_option, taskset_option
from taskmine.cli.printing import format_count, print_json, print_text


@click.command("curate")
@click.option(
    "--from",
    "table",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Another table too, such as the review page's.",
)
@taskset_option
@json_option
def command(table: Path | None, taskset: Path | None, as_json: bool) -> None:
    """Apply the edits in candidates.tsv: all of them, or none."""
    result = taskmine.curate(taskset, table=table)
    if as_json:
        print_json(result.model_dump())
        return
    edits = ", ".join(format_count(count, column) for column, count in result.edits.items())
    print_text(f"Applied {edits}." if edits else "There are no edits to apply.")
    for task_id, reason in result.warnings.items():
        print_text(f"  {task_id}: {reason}")
    print_text(f"{format_count(result.chosen, 'task')} chosen, {result.to_review} to review, {result.dropped} dropped.")
