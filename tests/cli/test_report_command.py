"""What `taskmine report` prints."""

import re

from taskmine.core.taskset import TaskSet
from taskmine.tasks.records.episodes import RunFolder, Usage
from tests.support.episodes import results
from tests.support.repos import cli


def test_each_column_in_the_terminal_has_its_heading_above_its_cell(calc_set):
    usage = Usage(input_tokens=1234, output_tokens=56, cost=0.5)
    folder = RunFolder.named(TaskSet(calc_set), "main")
    with folder.locked():
        folder.record(results("a", "10", usage=usage, seconds=7.0))
    lines = cli("report", "--taskset", calc_set).stdout.splitlines()
    headings, cells = (re.split(r" {2,}", line) for line in lines[:2])
    assert dict(zip(headings, cells, strict=True)) == {
        "set-up": "a",
        "tasks": "1",
        "pass rate": "50%",
        "95% interval": "0% to 100%",
        "pass@k": "@2 100%",
        "tokens in": "1,234",
        "out": "56",
        "cost": "0.5",
        "seconds": "7",
    }
