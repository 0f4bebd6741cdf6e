"""The `taskmine package` command, which makes a task from two folders and a prompt."""

from pathlib import Path

import click

import taskmine
from taskmine.cli.options import jobs_option, json_option, sandbox_option, taskset_option
from taskmine.cli.printing import print_json, print_text

_PATH = click.Path(path_type=Path)


@click.command("package")
@click.option("--start", required=True, type=_PATH, metavar="DIR", help="The code before the fix.")
@click.option("--fixed", required=True, type=_PATH, metavar="DIR", help="The code after it, with the new tests.")
@click.option("--prompt-file", required=True, type=_PATH, metavar="FILE", help="What the agent is told.")
@click.option("--id", "task_id", required=True, help="The new task's id.")
@taskset_option
@sandbox_option
@jobs_option
@json_option
def command(
    start: Path,
    fixed: Path,
    prompt_file: Path,
    task_id: str,
    taskset: Path | None,
    sandbox: str | None,
    jobs: int | None,
    as_json: bool,
) -> int:
    """Validate and package a hand-written task."""
    from taskmine.core.documents import read_text

    prompt = read_text(prompt_file)
    try:
        row = taskmine.package(task_id, taskset, start=start, fixed=fixed, prompt=prompt, sandbox=sandbox)
    except taskmine.Rejected as rejected:
        result = {"id": task_id, "status": "rejected", "reason": f"{rejected.code}: {rejected}"}
        text = f"{task_id} is no task. {rejected}"
    else:
        result = {"id": task_id, "status": row.status, "reason": row.reason}
        text = f"{task_id}: {row.fail_to_pass} fail_to_pass, {row.pass_to_pass} pass_to_pass. {row.reason}"
    if as_json:
        print_json(result)
    else:
        print_text(text.rstrip())
    return 1 if result["status"] == "rejected" else 0
