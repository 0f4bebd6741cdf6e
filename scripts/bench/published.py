"""Harvest fixes whose fail_to_pass tests others have published, and check that taskmine finds the same tests.

PUBLISHED is a file of JSON lines with `repo`, `fix_commit` and `fail_to_pass`. CLONES is a folder with a clone named
after each repository. A fix counts as reproduced if it becomes a task, every published test is in the task's
fail_to_pass or pass_to_pass, and at least one is in its fail_to_pass.
"""

import json
from pathlib import Path

import click

import taskmine
from taskmine.core.taskset import TaskSet
from taskmine.tasks.records.ledger import Candidate, Ledger


def _why_not_reproduced(taskset: Path, row: Candidate, published_tests: set[str]) -> str | None:
    """Return why a harvested commit does not reproduce `published_tests`, or None if it does.

    `row` is the harvest's result for the commit. The commit must have become a task. Each published test must be in the
    task's fail_to_pass or pass_to_pass, and at least one must be in fail_to_pass.
    """
    if not row.is_task:
        return f"{row.code}: {row.reason}"
    task = taskmine.load_task(row.id, taskset)
    absent = sorted(published_tests - {*task.fail_to_pass, *task.pass_to_pass})
    if absent:
        return f"lacks {absent}"
    if published_tests.isdisjoint(task.fail_to_pass):
        return "shares no fail_to_pass"
    return None


@click.command(help=__doc__)
@click.argument("published", type=click.Path(path_type=Path))
@click.argument("clones", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A folder for the task set.")
@click.option("--suite-seconds", default=60)
@click.option("--sandbox")
def main(published: Path, clones: Path, out: Path, suite_seconds: int, sandbox: str | None) -> None:
    """Harvest each fix in the file `published`, and print whether taskmine finds the published fail_to_pass tests."""
    fixes = [json.loads(line) for line in published.read_text().splitlines()]
    reproduced = 0
    for repo in sorted({fix["repo"] for fix in fixes}):
        repo_fixes = [fix for fix in fixes if fix["repo"] == repo]
        commits = [fix["fix_commit"] for fix in repo_fixes]
        clone = clones / repo.split("/")[1]
        taskmine.harvest(clone, out, commits=commits, sandbox=sandbox, suite_seconds=suite_seconds)
        rows = {row.commit: row for row in Ledger(TaskSet(out).ledger).candidates.values()}
        for fix in repo_fixes:
            row = rows[fix["fix_commit"]]
            shortfall = _why_not_reproduced(out, row, set(fix["fail_to_pass"]))
            if not shortfall:
                reproduced += 1
            print(repo, row.commit[:10], row.date[:10], shortfall or "reproduced", sep="\t", flush=True)
    print(f"{reproduced} of {len(fixes)} reproduced")


if __name__ == "__main__":
    main()
