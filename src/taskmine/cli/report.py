from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import taskmine
from taskmine.cli import json_option, print_json, print_table, role_option, say, taskset_option

if TYPE_CHECKING:
    from taskmine.runs.report import Report

_MOST_FLIPPED = 15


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
        _print_standings(report)
        _print_comparisons(report)
        say(f"\nThe page, with every task: {page}")
    return 0


def _print_standings(report: "Report") -> None:
    from taskmine.pages.report import amount, percent
    from taskmine.runs.report import FAILURES

    rates = [["set-up", "tasks", "pass rate", "95% interval", "pass@k", "tokens in", "out", "cost", "seconds"]]
    failures = [["failures", *FAILURES.values()]]
    for own in report.harnesses:
        best = "".join(f"@{k} {percent(share)}" for k, share in list(own.pass_at_k.items())[-1:])
        spent = map(amount, (own.usage.input_tokens, own.usage.output_tokens, own.usage.cost, own.seconds))
        bounds = f"{percent(own.low)} to {percent(own.high)}" if own.tasks else ""
        rates.append([own.name, str(own.tasks), percent(own.pass_rate), bounds, best, *spent])
        failures.append([own.name, *map(str, own.failures.values())])
    print_table(rates)
    say()
    print_table(failures)
    if report.curve:
        say()
        points = ([point.name, str(point.value), percent(point.pass_rate)] for point in report.curve)
        print_table([["on the same tasks", report.curve[0].limit, "pass rate"], *points])


def _print_comparisons(report: "Report") -> None:
    for comparison in report.comparisons:
        say(f"\n{comparison.verdict}\n  They differ in: {', '.join(comparison.differs_in) or 'nothing'}.")
    if flipped := sorted({task for comparison in report.comparisons for task in comparison.flipped}):
        names = [own.name for own in report.harnesses]
        cells = ([task, *("{}/{}".format(*report.grid[task].get(n, "--")) for n in names)] for task in flipped)
        say()
        print_table([[f"flipped ({len(flipped)})", *names], *list(cells)[:_MOST_FLIPPED]])
    for warning in report.warnings:
        say(f"\nWarning: {warning}")
