"""Where a command's sandboxes run: here, or on a cluster."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from taskmine.core.errors import InputError
from taskmine.core.parallel import Workers
from taskmine.core.taskset import TaskSet
from taskmine.sandbox.isolation import Sandbox


def _choice(taskset: TaskSet, name: str | None) -> tuple[str | None, str | None]:
    """The back end and the image. An argument wins over the variable, and that over the setting."""
    settings = taskset.settings()
    return name or os.environ.get("TASKMINE_SANDBOX") or settings.sandbox, os.environ.get(
        "TASKMINE_IMAGE"
    ) or settings.image


def open_sandbox(taskset: TaskSet, name: str | None, *private: Path) -> Sandbox:
    from taskmine.sandbox.trimming import hold_cache

    hold_cache()
    return Sandbox.choose(*_choice(taskset, name), (taskset.root, *private))


def workers(jobs: int | None, progress: bool) -> Workers:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Workers(jobs or cores, progress)


@contextmanager
def machines(
    taskset: TaskSet,
    sandbox: str | None,
    jobs: int | None,
    progress: bool,
    cluster: str | None = None,
    plaintext: bool = False,
    *private: Path,
) -> Iterator[tuple[Callable[[], Sandbox], Workers]]:
    """A way to get the sandbox, for when there is something to run, and the workers to run it."""
    if not cluster:
        yield partial(open_sandbox, taskset, sandbox, *private), workers(jobs, progress)
        return
    if not find_spec("distributed"):
        raise InputError("--cluster needs Dask; install taskmine with its `cluster` extra.")
    from taskmine.sandbox.backends.cluster import Cluster, ClusterSandbox

    with closing(Cluster(cluster, plaintext, *_choice(taskset, sandbox))) as backend:
        yield partial(ClusterSandbox, backend), Workers(jobs or backend.slots, progress, backend.place)
