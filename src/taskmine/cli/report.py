"""The `taskmine report` command, which compares the agents that have been run.

To add a column to the report, see `taskmine.runs.columns`.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import taskmine
from taskmine.cli.options import json_option, role_option, taskset_option
from taskmine.cli.printing import print_json, print_table, print_text

if TYPE_CHECKING:
    from taskmine.runs.report import Report

_MOST_FLIPPED_TASKS_SHOWN = 15


@click.command("report")
@click.option("--run", "runs", multiple=True, metavar="NAME", help="Default: all, but those of gates and audits.")
@click.option("--harness", "harnesses", multiple=True, metavar="H", help="Only these.")
@role_option
@click.option("--twins", is_flag=True, help="The episodes on twins, in place of those on originals.")
@click.option(
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Default: report.html in the task set.",
)
@taskset_option
@json_option
def command(output: Path | None, taskset: Path | None, as_json: bool, **options: Any) -> int:
    """Compare the set-ups that were run, here and as a page."""
    from taskmine.api.tasksets import open_taskset

    page = output or open_taskset(taskset).root / "report.html"
    report = taskmine.report(taskset, page=page, **options)
    if as_json:
        print_json(report.model_dump())
    else:
        _print_report(report)
        print_text(f"\nThe page, with every task: {page}")
    return 0


def _print_report(report: "Report") -> None:
    """Print a report's tables, comparisons and warnings."""
    print_table(_results_table(report))
    print_text()
    print_table(_failures_table(report))
    if report.curve:
        print_text()
        print_table(_curve_table(report))
    for comparison in report.comparisons:
        differences = ", ".join(comparison.differs_in) or "nothing"
        print_text(f"\n{comparison.verdict}\n  They differ in: {differences}.")
    if report.flipped_tasks:
        print_text()
        print_table(_flipped_tasks_table(report))
    for warning in report.warnings:
        print_text(f"\nWarning: {warning}")


def _results_table(report: "Report") -> list[list[str]]:
    """Return the rows of the report's main table: the headings, and then the results of each agent that was compared.

    The columns are defined in `taskmine.runs.columns`.
    """
    from taskmine.runs.columns import REPORT_COLUMNS

    headings = [column.terminal for column in REPORT_COLUMNS if column.terminal]
    rows = [["set-up", *headings]]
    for result in report.harnesses:
        cells = [column.cell(result) for column in REPORT_COLUMNS if column.terminal]
        rows.append([result.name, *cells])
    return rows


def _failures_table(report: "Report") -> list[list[str]]:
    """Return the rows of a table that counts each agent's failed attempts, with a column for each kind of failure."""
    from taskmine.runs.columns import FAILURE_HEADINGS

    rows = [["failures", *FAILURE_HEADINGS.values()]]
    for result in report.harnesses:
        counts = [str(result.failures[kind]) for kind in FAILURE_HEADINGS]
        rows.append([result.name, *counts])
    return rows


def _curve_table(report: "Report") -> list[list[str]]:
    """Return the rows of a table that shows how an agent's pass rate changes with a limit, such as `max_turns`.

    Call this only if `report.curve` is not empty, which means that some agent ran with several values of the limit.
    """
    from taskmine.runs.formatting import format_percent

    rows = [["on the same tasks", report.curve[0].limit, "pass rate"]]
    for point in report.curve:
        rows.append([point.name, str(point.value), format_percent(point.pass_rate)])
    return rows


def _flipped_tasks_table(report: "Report") -> list[list[str]]:
    """Return the rows of a table of the tasks on which two agents' pass rates differ by 50 points or more.

    Each agent has a column, whose cells give its passes out of its attempts, such as `3/5`. Only the first 15 such
    tasks are shown.
    """
    flipped = report.flipped_tasks
    names = [result.name for result in report.harnesses]
    rows = [[f"flipped ({len(flipped)})", *names]]
    for task in flipped[:_MOST_FLIPPED_TASKS_SHOWN]:
        row = [task]
        for name in names:
            passes, verdicts = report.grid[task].get(name, ("-", "-"))
            row.append(f"{passes}/{verdicts}")
        rows.append(row)
    return rows
