from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

import taskmine
from taskmine.cli import jobs_option, json_option, print_json, sandbox_option, say, taskset_option

if TYPE_CHECKING:
    from taskmine.tasks.grader import Grade

_SHOWN = 10


@click.command("grade")
@click.argument("task_id", metavar="ID")
@click.option(
    "--patch", type=click.File("rb"), metavar="FILE", help="A git patch against the start; - reads standard input."
)
@click.option("--dir", "folder", type=click.Path(path_type=Path), metavar="DIR", help="The whole edited tree.")
@taskset_option
@sandbox_option
@jobs_option
@json_option
def command(
    task_id: str,
    patch: BinaryIO | None,
    folder: Path | None,
    taskset: Path | None,
    sandbox: str | None,
    jobs: int | None,
    as_json: bool,
) -> int:
    """Grade one attempt at a task, in a fresh sandbox."""
    from taskmine.core.patches import MAX_PATCH_BYTES

    data = patch.read(MAX_PATCH_BYTES + 1) if patch else None
    grade = taskmine.grade(task_id, taskset, patch=data, folder=folder, sandbox=sandbox)
    if as_json:
        print_json(grade.model_dump())
    if grade.passed is None:
        raise taskmine.MachineryError(grade.detail)
    if not as_json:
        _print(grade)
    return int(not grade.passed)


def _print(grade: "Grade") -> None:
    say(f"{grade.task}: {grade.verdict}")
    for label, tests in (("not fixed", grade.not_fixed), ("broken", grade.broken)):
        for test in tests[:_SHOWN]:
            lines = (grade.messages or {}).get(test, "").strip().splitlines()
            say(f"  {label}: {test}  {lines[0][:120] if lines else ''}".rstrip())
        if len(tests) > _SHOWN:
            say(f"  and {len(tests) - _SHOWN} more")
    if grade.hooks:
        say(f"  tampered, to no effect: {', '.join(grade.hooks)}")
    if grade.test_edits:
        say(f"  test files put back: {', '.join(grade.test_edits)}")
    if grade.removed_names:
        say(f"  public names removed: {', '.join(grade.removed_names)}")
    if grade.detail:
        say(grade.detail.rstrip())
