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
            say(f"{ {True: 'sound', False: 'FAILED', None: 'ERROR'}[check.sound]:<6} {check.task}")
            weak = [f"weak tests: they pass without {', '.join(check.unneeded_hunks)}"] if check.unneeded_hunks else []
            for line in (*check.failures, *check.notes, *weak):
                say(f"       {line}")
        say(f"{sum(bool(check.sound) for check in checks)} of {counted(len(checks), 'task')} sound.")
    verdicts = {check.sound for check in checks}
    return 1 if False in verdicts else 3 if None in verdicts else 0
