import textwrap
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import taskmine
from taskmine.cli import (
    all_option,
    base_url_option,
    counted,
    jobs_option,
    json_option,
    model_option,
    print_json,
    sandbox_option,
    say,
    taskset_option,
)

_COUNT = click.IntRange(1)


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

    home = open_taskset(taskset).existing()
    if print_schedule:
        from taskmine.canaries.schedules import schedule_for

        click.echo(schedule_for(print_schedule, home.root, _as_typed(options)), nl=False)
        return 0
    audit = taskmine.audit(taskset, **options, progress=True)
    if as_json:
        print_json(audit.model_dump())
    else:
        for check in audit.checks:
            status = "FAILED" if check.is_alarm else check.status.replace("_", " ")
            head = f"{check.name.replace('_', ' '):<13} {status:<13} "
            say(
                textwrap.fill(
                    check.reason, 110, initial_indent=head, subsequent_indent=" " * len(head), break_on_hyphens=False
                )
            )
        advised = {task for check in audit.checks for task in check.advice}
        say("\nALARM: do not rely on this task set until that is understood." if audit.alarm else "\nNo alarm.")
        if advised:
            say(f"Advice on {counted(len(advised), 'task')} is in {home.table}.")
        say(f"The page, with the trend: {home.audits / audit.id}.html")
    if audit.errors and not audit.alarm:
        raise taskmine.MachineryError(audit.errors[0])
    return int(audit.alarm)


def _as_typed(options: dict[str, Any]) -> list[str]:
    context = click.get_current_context()
    flags = {parameter.name: parameter.opts[0] for parameter in context.command.params}
    typed = (name for name in sorted(options) if context.get_parameter_source(name) is ParameterSource.COMMANDLINE)
    return [flags[name] if options[name] is True else f"{flags[name]}={options[name]}" for name in typed]
