import os
import random
import shutil

import pytest

from scripts.bench import faults as bench_faults
from tests.support.repos import FIXED, NEW_TEST, Repo, cli, write


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("faults")).with_calc()
    repo.fix()
    with bench_faults.stages(repo.path) as found:
        yield found


def test_each_command_ends_with_the_same_files_after_a_kill_or_a_full_disk(stages, tmp_path, bubblewrap):
    dice = random.Random(1)
    faults = {"kill": bench_faults.killing(dice), "full": bench_faults.filling(dice)}
    found = {
        (s.name, name): s.differences(fault, tmp_path / f"{s.name}-{name}")
        for s in stages
        for name, fault in faults.items()
    }
    assert found == {key: [] for key in found} and len(found) == 10


@pytest.mark.parametrize(
    "bug",
    [
        "for _ in range(6):\n        __import__('os').fork()\n    __import__('time').sleep(60)",
        "hoard = []\n    while True:\n        hoard.append(bytearray(b'x' * 10**7))",
        "with open('/tmp/hoard', 'wb') as hoard:\n        while True:\n            hoard.write(b'x' * 10**7)",
    ],
    ids=["forks", "memory", "disk"],
)
def test_an_attempt_that_takes_everything_fails_and_is_no_error(calc_set, tmp_path, bug):
    (record,) = calc_set.glob("tasks/*/task.yaml")
    text = record.read_text().replace("_mb: 4096", "_mb: 200").replace("processes: 1024", "processes: 20")
    record.write_text(text)
    greedy = FIXED.replace("return a + b", bug)
    attempt = write(tmp_path / "attempt", {"calc.py": greedy, "tests/test_calc.py": NEW_TEST})
    assert cli("grade", record.parent.name, "--dir", attempt, "--taskset", calc_set).returncode == 1


def test_the_cache_is_trimmed_oldest_first_and_rebuilt(calc_set, tmp_path, bubblewrap):
    (task,) = calc_set.glob("tasks/*")
    cache = tmp_path / "cache/taskmine"
    for name, age in (("old", 1), ("new", 2)):
        write(cache, {f"volumes/{name}/file": b"x" * 600_000, f"used/{name}": "true"})
        os.utime(cache / "used" / name, (age, age))
    grade = ("grade", task.name, "--patch", task / "solution.patch", "--taskset", calc_set)
    assert cli(*grade, TASKMINE_CACHE=str(cache.parent), TASKMINE_CACHE_GB="0.001").returncode == 0
    assert [(cache / "volumes" / name).exists() for name in ("old", "new")] == [False, True]
    shutil.rmtree(cache / "machine")  # as if an hour had passed
    assert cli(*grade, TASKMINE_CACHE=str(cache.parent), TASKMINE_CACHE_GB="0").returncode == 0
    assert not (cache / "volumes/new").exists()
