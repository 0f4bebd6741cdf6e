"""A small task set, and ways to edit its table."""

import csv

from tests.support.repos import FIXED, Repo

HOSTILE = "=1+1 </script><img src=x onerror=document.title='owned'> halving odd numbers loses the remainder"


def mine_two_tasks(folder):
    """Return a harvested repository whose `old` and `new` are its tasks' ids. The newer has a hostile subject."""
    repo = Repo(folder).with_calc()
    commits = [repo.fix()]
    test = "import calc\ndef test_half():\n    assert calc.half(3) == 1.5  # </script><b>\n"
    commits.append(
        repo.commit({"calc.py": FIXED + "def half(a):\n    return a / 2\n", "tests/test_h.py": test}, HOSTILE)
    )
    repo.harvest()
    repo.old, repo.new = (repo.rows()[commit]["id"] for commit in commits)
    return repo


def edit(repo, edits, keep=lambda row: True):
    """Save candidates.tsv as a curator would, with some cells changed and only the rows that `keep` accepts."""
    rows = [row | edits.get(row["id"], {}) for row in repo.rows().values() if keep(row)]
    with (repo.taskset / "candidates.tsv").open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)


def row_of(repo, task_id):
    """Return a task's row of candidates.tsv."""
    return next(row for row in repo.rows().values() if row["id"] == task_id)
