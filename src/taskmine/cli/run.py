"""The `taskmine run` command, which has agents attempt tasks, or estimates what that would cost."""

from typing import TYPE_CHECKING, Any

import click

import taskmine
from taskmine.cli.options import (
    all_option,
    base_url_option,
    cap_options,
    cluster_options,
    jobs_option,
    json_option,
    model_option,
    role_option,
    sandbox_option,
    taskset_option,
)
from taskmine.cli.printing import format_count, print_json, print_text

if TYPE_CHECKING:
    from taskmine.runs.estimate import Estimate
    from taskmine.runs.running import RunSummary

_COUNT = click.IntRange(1)


@click.command("run")
@model_option
@base_url_option
@click.option(
    "--harness",
    "harnesses",
    multiple=True,
    default=["base"],
    metavar="H",
    help="base (the default), with_search, patch_edit, mini-swe-agent, codex, blind, oracle, nop, one of "
    "taskmine.yaml, or FILE.py:Class. Repeat it to compare.",
)
@click.option("--repeats", type=click.IntRange(1, 1000), default=5, metavar="N", help="Of each task. Default: 5.")
@click.option("--task", "tasks", multiple=True, metavar="ID", help="Only these tasks.")
@role_option
@all_option
@click.option("--twins", is_flag=True, help="Also their twins.")
@click.option("--max-turns", type=_COUNT, multiple=True, metavar="N", help="For an episode. Repeat it for a curve.")
@click.option("--wall-seconds", type=_COUNT, metavar="N", help="For an episode.")
@click.option("--max-tokens", type=_COUNT, metavar="N", help="For an episode, read and written.")
@cap_options
@click.option("--run", "name", default="main", metavar="NAME", help="Another name plays all afresh. Default: main.")
@click.option("--dry-run", is_flag=True, help="Only say what it would play, cost and be able to show.")
@taskset_option
@sandbox_option
@jobs_option
@cluster_options
@json_option
def command(as_json: bool, **options: Any) -> int:
    """Run harnesses on the tasks, under one budget. The same command carries on a run that was stopped."""
    from taskmine.runs.running import RunSummary

    result = taskmine.run(**options, progress=True)
    if as_json:
        print_json(result.model_dump())
    elif isinstance(result, RunSummary):
        _print_summary(result)
    else:
        _print_estimate(result)
    if isinstance(result, RunSummary) and result.errors:
        raise taskmine.MachineryError(
            f"{format_count(result.errors, 'episode')} had no verdict, and the same command retries. "
            f"{result.first_error}"
        )
    return 0


def _print_summary(summary: "RunSummary") -> None:
    spending = f"{summary.tokens:,} tokens"
    if summary.cost:
        spending += f", costing {summary.cost:.2f}"
    finished = format_count(summary.episodes - summary.left, "episode")
    print_text(f"Run {summary.run}: {summary.passed} of {finished} passed; {spending}.")
    if summary.left:
        print_text(f"The cap was reached with {summary.left} to play; raise it to carry on.")
    print_text("Next: taskmine report")


def _print_estimate(estimate: "Estimate") -> None:
    sizes = f"{format_count(estimate.tasks, 'task')}, {format_count(estimate.setups, 'set-up')}"
    print_text(f"{format_count(estimate.episodes, 'episode')} ({sizes}), {estimate.to_play} still to play.")
    if estimate.most_cost is None:
        print_text(f"At most {estimate.most_tokens:,} tokens; add `prices` for the cost.")
    else:
        print_text(f"At most {estimate.most_tokens:,} tokens, costing {estimate.most_cost:,.2f}.")
    if estimate.detectable:
        print_text(f"It could show a difference of about {100 * estimate.detectable:.0f} points or more.")
    else:
        print_text("So few tasks cannot show any difference.")
