"""The limit on the size of the cache."""

import os
import shutil

from tests.support.repos import cli, write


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
