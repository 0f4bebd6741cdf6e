"""Commands that are killed or run out of disk space, and attempts that exceed a sandbox's limits."""

import random
import re

import pytest

from scripts.bench import faults
from tests.support.repos import FIXED, NEW_TEST, Repo, cli, write


@pytest.fixture(scope="module")
def baselines(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("faults")).with_calc()
    repo.fix()
    with faults.record_baselines(repo.path) as recorded:
        yield recorded


def test_each_command_ends_with_the_same_files_after_a_kill_or_a_full_disk(baselines, tmp_path, bubblewrap):
    dice = random.Random(1)
    differences = {}
    for baseline in baselines:
        for name, fault in (("kill", faults.kill_at_random(dice)), ("full", faults.fill_disk(dice))):
            case = f"{baseline.name}-{name}"
            differences[case] = baseline.differences_after(fault, tmp_path / case)
    assert differences == {case: [] for case in differences} and len(differences) == 10


# Each takes a bounded amount, and holds it long enough for the supervisor's polling to see.
FORTY_PROCESSES = """
    import os, time
    for _ in range(40):
        if os.fork() == 0:
            time.sleep(3)
            os._exit(0)
    for _ in range(40):
        os.wait()"""
MUCH_MEMORY = """
    import time
    hoard = b"x" * (250 << 20)
    time.sleep(3)"""
MUCH_DISK = """
    with open("/tmp/hoard", "wb") as hoard:
        for _ in range(250):
            hoard.write(b"x" * (1 << 20))"""


@pytest.mark.parametrize(
    ("waste", "limit", "low_value"),
    [(FORTY_PROCESSES, "processes", 20), (MUCH_MEMORY, "memory_mb", 200), (MUCH_DISK, "disk_mb", 200)],
    ids=["forks", "memory", "disk"],
)
def test_an_attempt_that_exceeds_a_limit_fails_and_is_no_error(calc_set, tmp_path, waste, limit, low_value):
    """The attempt gives the right answer, so nothing but the limit can make it fail."""
    (record,) = calc_set.glob("tasks/*/task.yaml")
    wasteful = FIXED.replace("def add(a, b):", "def add(a, b):" + waste)
    attempt = write(tmp_path / "attempt", {"calc.py": wasteful, "tests/test_calc.py": NEW_TEST})
    grade = ("grade", record.parent.name, "--dir", attempt, "--taskset", calc_set)
    assert cli(*grade).returncode == 0

    record.write_text(re.sub(rf"{limit}: \d+", f"{limit}: {low_value}", record.read_text()))
    assert cli(*grade).returncode == 1
