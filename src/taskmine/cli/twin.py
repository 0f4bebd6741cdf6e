from typing import Any

import click

import taskmine
from taskmine.cli import (
    all_option,
    cluster_options,
    counted,
    jobs_option,
    json_option,
    print_json,
    sandbox_option,
    say,
    taskset_option,
)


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
    twins = [result for result in results if result.twin]
    if as_json:
        print_json([result.model_dump() for result in results])
    else:
        for result in results:
            say(f"{'weak' if result.weak else result.outcome:<8} {result.twin or result.task}")
            if changed := result.measures:
                say(f"         {changed.names} names and {changed.solution_lines} solution lines changed")
            else:
                say(f"         {result.reason}")
        say(f"{len(twins)} of {counted(len(results), 'task')} have a twin; {sum(bool(t.weak) for t in twins)} weak.")
    return 3 if any(result.outcome == "error" for result in results) else 0 if twins else 1
