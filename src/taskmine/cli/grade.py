"""The `taskmine grade` command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

import taskmine
from taskmine.cli.options import jobs_option, json_option, sandbox_option, taskset_option
from taskmine.cli.printing import print_json, print_text

if TYPE_CHECKING:
    from taskmine.tasks.grader import Grade

_MAX_TESTS_SHOWN = 10
_MAX_MESSAGE_LENGTH = 120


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
        _print_grade(grade)
    return 0 if grade.passed else 1


def _print_tests(heading: str, tests: Sequence[str], messages: Mapping[str, str]) -> None:
    """Print the first few `tests`, one per line, and then the number left out.

    A line holds `heading`, the test's id and the first line of the test's failure message. `messages` maps test ids to
    failure messages.
    """
    for test in tests[:_MAX_TESTS_SHOWN]:
        lines = messages.get(test, "").strip().splitlines()
        first_line = lines[0][:_MAX_MESSAGE_LENGTH] if lines else ""
        print_text(f"  {heading}: {test}  {first_line}".rstrip())
    if len(tests) > _MAX_TESTS_SHOWN:
        print_text(f"  and {len(tests) - _MAX_TESTS_SHOWN} more")


def _print_grade(grade: "Grade") -> None:
    print_text(f"{grade.task}: {grade.verdict}")
    _print_tests("not fixed", grade.not_fixed, grade.messages or {})
    _print_tests("broken", grade.broken, grade.messages or {})
    if grade.hooks:
        print_text(f"  tampered, to no effect: {', '.join(grade.hooks)}")
    if grade.test_edits:
        print_text(f"  test files put back: {', '.join(grade.test_edits)}")
    if grade.removed_names:
        print_text(f"  public names removed: {', '.join(grade.removed_names)}")
    if grade.detail:
        print_text(grade.detail.rstrip())
