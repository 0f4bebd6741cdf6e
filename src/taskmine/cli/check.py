"""The `taskmine check` command, which proves that each task's solution passes and that doing nothing fails."""

from typing import TYPE_CHECKING, Any

import click

import taskmine
from taskmine.cli.options import all_option, cluster_options, jobs_option, json_option, sandbox_option, taskset_option
from taskmine.cli.printing import format_count, print_json, print_text

if TYPE_CHECKING:
    from taskmine.tasks.records.checks import TaskCheck

_VERDICT_LABELS = {True: "sound", False: "FAILED", None: "ERROR"}


@click.command("check")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@all_option
@click.option("--again", is_flag=True, help="Also run the tasks that were found sound and have not changed.")
@click.option("--accept-edits", is_flag=True, help="Record new digests for files that you edited on purpose.")
@taskset_option
@sandbox_option
@jobs_option
@cluster_options
@json_option
def command(as_json: bool, **options: Any) -> int:
    """Prove tasks sound: the solution passes, doing nothing fails, nothing leaks."""
    checks = taskmine.check(**options, progress=True)
    if not checks:
        raise taskmine.InputError("No task is kept or ready, so none was checked; name one, or pass --all.")
    if as_json:
        print_json([check.model_dump() for check in checks])
    else:
        for check in checks:
            _print_check(check)
        sound_count = sum(1 for check in checks if check.sound)
        print_text(f"{sound_count} of {format_count(len(checks), 'task')} sound.")
    if any(check.sound is False for check in checks):
        return 1
    if any(check.sound is None for check in checks):
        return 3
    return 0


def _print_check(check: "TaskCheck") -> None:
    """Print whether a task is sound, and then one indented line for each problem.

    A problem is a failed check, a flaw in the prompt, or a part of the fix that the tests do not need.
    """
    print_text(f"{_VERDICT_LABELS[check.sound]:<6} {check.task}")
    lines = [*check.failures, *check.notes]
    if check.unneeded_hunks:
        lines.append(f"weak tests: they pass without {', '.join(check.unneeded_hunks)}")
    for line in lines:
        print_text(f"       {line}")
