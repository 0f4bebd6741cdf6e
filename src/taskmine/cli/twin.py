"""The `taskmine twin` command, which writes renamed copies of tasks."""

from typing import TYPE_CHECKING, Any

import click

import taskmine
from taskmine.cli.options import all_option, cluster_options, jobs_option, json_option, sandbox_option, taskset_option
from taskmine.cli.printing import format_count, print_json, print_text

if TYPE_CHECKING:
    # Importing this for real would slow down `taskmine --help`.
    from taskmine.perturb.pipeline import TwinResult


@click.command("twin")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option(
    "--seed", type=click.IntRange(0, 999_999), default=1, metavar="N", help="Another gives other twins. Default: 1."
)
@click.option("--again", is_flag=True, help="Replace the twins that this seed has made.")
@all_option
@taskset_option
@sandbox_option
@jobs_option
@cluster_options
@json_option
def command(as_json: bool, **options: Any) -> int:
    """Write and validate a renamed twin of each Python task."""
    results = taskmine.twin(**options, progress=True)
    if not results:
        raise taskmine.InputError("No task is kept or ready, so none has a twin; name one, or pass --all.")
    if as_json:
        print_json([result.model_dump() for result in results])
    else:
        _print_results(results)
    if any(result.outcome == "error" for result in results):
        return 3
    return 0 if any(result.twin for result in results) else 1


def _print_results(results: "list[TwinResult]") -> None:
    """Print each task's result, and then the totals.

    A result says either how much the twin differs from the original, or why no twin was made.
    """
    for result in results:
        status = "weak" if result.weak else result.outcome
        if result.measures:
            changed = result.measures
            print_text(f"{status:<8} {result.twin}")
            print_text(f"         {changed.names} names and {changed.solution_lines} solution lines changed")
        else:
            print_text(f"{status:<8} {result.task}")
            print_text(f"         {result.reason}")
    twins = [result for result in results if result.twin]
    weak = [result for result in twins if result.weak]
    print_text(f"{len(twins)} of {format_count(len(results), 'task')} have a twin; {len(weak)} weak.")
