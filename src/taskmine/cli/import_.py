"""The `taskmine import` commands."""

from pathlib import Path

import click

import taskmine
from taskmine.cli.options import json_option, taskset_option
from taskmine.cli.printing import format_count, print_json, print_text

_PATH = click.Path(path_type=Path)


@click.group("import")
def command() -> None:
    """Read a Harbor job, or HumanEval."""


@command.command("harbor-job")
@click.argument("folder", type=_PATH, metavar="DIR")
@click.option("--export", type=_PATH, metavar="DIR", help="The export that the job ran, if it has moved.")
@taskset_option
@json_option
def harbor_job(folder: Path, export: Path | None, taskset: Path | None, as_json: bool) -> None:
    """Bring a job's trials and trajectories into results/."""
    job = taskmine.import_harbor_job(folder, taskset, export=export)
    if as_json:
        print_json(job.model_dump())
        return
    outcomes = f"{job.passed} passed, {job.failed} failed, {format_count(job.errors, 'error')}"
    print_text(f"Run {job.run} has the job's {format_count(job.trials, 'trial')}, {job.new} of them new: {outcomes}.")
    if job.unfinished:
        print_text(f"Left out: {job.unfinished} with no result yet. Import the job again when it has ended.")


@command.command()
@click.argument("file", type=_PATH)
@click.option("--accept-license", metavar="MIT", help="Accept the licence that HumanEval comes under.")
@taskset_option
@json_option
def humaneval(file: Path, accept_license: str | None, taskset: Path | None, as_json: bool) -> None:
    """Write a task for each record of OpenAI's HumanEval.jsonl.gz."""
    imported = taskmine.import_humaneval(file, taskset, accept_license=accept_license)
    if as_json:
        print_json(imported.model_dump())
    else:
        print_text(
            f"The task set has HumanEval's {format_count(len(imported.tasks), 'task')}, {imported.new} of them new."
        )
