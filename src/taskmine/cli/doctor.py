"""The `taskmine doctor` command, which checks that this machine can mine and grade tasks."""

from pathlib import Path

import click

import taskmine
from taskmine.cli.options import jobs_option, json_option, sandbox_option, taskset_option
from taskmine.cli.printing import print_json, print_text


@click.command("doctor")
@click.argument("repo", required=False)
@taskset_option
@sandbox_option
@jobs_option
@json_option
def command(repo: str | None, taskset: Path | None, sandbox: str | None, jobs: int | None, as_json: bool) -> int:
    """Start a real sandbox, try a commit of REPO, and name what is missing."""
    checks = taskmine.doctor(repo, taskset, sandbox=sandbox)
    all_ok = all(check.ok for check in checks)
    if as_json:
        print_json({"ok": all_ok, "checks": [check.model_dump() for check in checks]})
    else:
        for check in checks:
            status = "ok" if check.ok else "FAILED"
            print_text(f"{status:<6} {check.name}: {check.detail}")
    return 0 if all_ok else taskmine.MachineryError.exit_status
