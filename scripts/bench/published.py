"""Harvests fixes whose fail_to_pass lists others have published, and compares the lists.

PUBLISHED is JSON lines with `repo`, `fix_commit` and `fail_to_pass`; CLONES holds a clone named after each repository.
A fix is reproduced when it validates, shares a fail_to_pass test with the list, and has every listed test in one of its
two lists.
"""

import json
from pathlib import Path

import click

import taskmine
from taskmine.core.taskset import TaskSet
from taskmine.tasks.records.ledger import Ledger


@click.command(help=__doc__)
@click.argument("published", type=click.Path(path_type=Path))
@click.argument("clones", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A folder for the task set.")
@click.option("--suite-seconds", default=60)
@click.option("--sandbox")
def main(published: Path, clones: Path, out: Path, suite_seconds: int, sandbox: str | None) -> None:
    fixes = [json.loads(line) for line in published.read_text().splitlines()]
    reproduced = 0
    for repo in sorted({fix["repo"] for fix in fixes}):
        own = [fix for fix in fixes if fix["repo"] == repo]
        commits = [fix["fix_commit"] for fix in own]
        taskmine.harvest(
            clones / repo.split("/")[1], out, commits=commits, sandbox=sandbox, suite_seconds=suite_seconds
        )
        rows = {row.commit: row for row in Ledger(TaskSet(out).ledger).candidates.values()}
        for fix in own:
            row, listed = rows[fix["fix_commit"]], set(fix["fail_to_pass"])
            miss = f"{row.code}: {row.reason}"
            if row.is_task:
                task = taskmine.load_task(row.id, out)
                absent = sorted(listed - {*task.fail_to_pass, *task.pass_to_pass})
                miss = (
                    f"lacks {absent}" if absent else "" if listed & {*task.fail_to_pass} else "shares no fail_to_pass"
                )
            reproduced += not miss
            print(repo, row.commit[:10], row.date[:10], miss or "reproduced", sep="\t", flush=True)
    print(f"{reproduced} of {len(fixes)} reproduced")


if __name__ == "__main__":
    main()
