"""The `taskmine audit` command, which looks for signs that a model was trained on the tasks."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import taskmine
from taskmine.cli.options import (
    all_option,
    base_url_option,
    jobs_option,
    json_option,
    model_option,
    sandbox_option,
    taskset_option,
)
from taskmine.cli.printing import format_count, print_json, print_text

if TYPE_CHECKING:
    from taskmine.canaries.findings import Audit, Finding
    from taskmine.core.taskset import TaskSet

_COUNT = click.IntRange(1)
_LINE_WIDTH = 110


@click.command("audit")
@model_option
@base_url_option
@click.option("--harness", default="base", metavar="H", help="For the twin gap. Default: base.")
@click.option("--repeats", type=_COUNT, default=3, metavar="N", help="Of each task and twin. Default: 3.")
@click.option(
    "--days", type=click.IntRange(1, 3650), default=21, metavar="N", help="How old evidence may be. Default: 21."
)
@click.option("--max-total-tokens", type=_COUNT, default=20_000_000, metavar="N", help="Default: 20,000,000.")
@click.option("--rebuild", is_flag=True, help="For the self-check, rebuild each environment from its lock.")
@click.option(
    "--print-schedule",
    type=click.Choice(["cron", "systemd", "github"]),
    help="Only print a monthly job with these options.",
)
@all_option
@taskset_option
@sandbox_option
@jobs_option
@json_option
def command(print_schedule: str | None, taskset: Path | None, as_json: bool, **options: Any) -> int:
    """Say whether the task set can still be believed, and which tasks to retire."""
    from taskmine.api.tasksets import open_taskset

    task_set = open_taskset(taskset).require_existing()
    if print_schedule:
        from taskmine.canaries.schedules import monthly_audit_job

        click.echo(monthly_audit_job(print_schedule, task_set.root, _typed_options(options)), nl=False)
        return 0

    audit = taskmine.audit(taskset, **options, progress=True)
    if as_json:
        print_json(audit.model_dump())
    else:
        _print_audit(audit, task_set)
    if audit.alarm:
        return 1
    if audit.errors:
        raise taskmine.MachineryError(audit.errors[0])
    return 0


def _print_audit(audit: "Audit", task_set: "TaskSet") -> None:
    """Print the result of each audit check, whether there is an alarm, and where to read the details."""
    from taskmine.canaries.history import audit_page_path

    advised_tasks: set[str] = set()
    for finding in audit.checks:
        _print_finding(finding)
        advised_tasks.update(finding.advice)
    if audit.alarm:
        print_text("\nALARM: do not rely on this task set until that is understood.")
    else:
        print_text("\nNo alarm.")
    if advised_tasks:
        print_text(f"Advice on {format_count(len(advised_tasks), 'task')} is in {task_set.table}.")
    print_text(f"The page, with the trend: {audit_page_path(task_set, audit)}")


def _print_finding(finding: "Finding") -> None:
    """Print one check's name, status and reason as three columns, with the reason wrapped."""
    name = finding.name.replace("_", " ")
    status = "FAILED" if finding.is_alarm else finding.status.replace("_", " ")
    start = f"{name:<13} {status:<13} "
    indent = " " * len(start)
    print_text(
        textwrap.fill(
            finding.reason, _LINE_WIDTH, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
        )
    )


def _typed_options(options: dict[str, Any]) -> list[str]:
    """Return the `options` that the user typed on the command line, as arguments such as `["--days=9", "--rebuild"]`.

    Options that were left at their defaults are omitted.
    """
    context = click.get_current_context()
    flags = {parameter.name: parameter.opts[0] for parameter in context.command.params}
    words = []
    for name, value in sorted(options.items()):
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            words.append(flags[name] if value is True else f"{flags[name]}={value}")
    return words
