"""Choosing where a command's sandboxes run, on this machine or on a Dask cluster, and how many run at once."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from taskmine.core.errors import InputError
from taskmine.core.parallel import Workers
from taskmine.core.taskset import TaskSet
from taskmine.sandbox.isolation import Sandbox


class Machines(NamedTuple):
    """What a command needs to run its jobs: a pool of workers, and a function that opens the sandbox.

    The sandbox is opened only on request, so a command with nothing to run needs no sandbox.
    """

    open_sandbox: Callable[[], Sandbox]
    workers: Workers


class _SandboxChoice(NamedTuple):
    """The kind of sandbox ("docker" or "bubblewrap") and the Docker image that the user asked for.

    None in either field leaves that choice to taskmine.
    """

    backend: str | None
    image: str | None


def _sandbox_choice(taskset: TaskSet, name: str | None) -> _SandboxChoice:
    """Return the kind of sandbox ("docker" or "bubblewrap") and the Docker image that the user asked for.

    The kind is `name`, or else $TASKMINE_SANDBOX, or else the task set's setting. The image is $TASKMINE_IMAGE, or else
    the task set's setting.
    """
    settings = taskset.settings()
    return _SandboxChoice(
        backend=name or os.environ.get("TASKMINE_SANDBOX") or settings.sandbox,
        image=os.environ.get("TASKMINE_IMAGE") or settings.image,
    )


def open_sandbox(taskset: TaskSet, name: str | None, *private: Path) -> Sandbox:
    """Return a sandbox on this machine. Code in the sandbox cannot see the task set or the `private` folders.

    `name` is "docker", "bubblewrap" or None for the configured one. Raises MachineryError if that kind of sandbox
    cannot be used.
    """
    # A command that finds nothing to run never gets here, and so starts without this import.
    from taskmine.sandbox.trimming import hold_cache

    hold_cache()
    choice = _sandbox_choice(taskset, name)
    return Sandbox.choose(choice.backend, choice.image, (taskset.root, *private))


def local_workers(jobs: int | None, progress: bool) -> Workers:
    """Return workers that run `jobs` jobs at once on this machine, or one for each core if `jobs` is None."""
    return Workers(jobs or _usable_cores(), progress)


def _usable_cores() -> int:
    """Count the cores that this process may use, which can be fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def open_machines(
    taskset: TaskSet,
    sandbox: str | None,
    jobs: int | None,
    progress: bool,
    cluster: str | None = None,
    plaintext: bool = False,
    *private: Path,
) -> Iterator[Machines]:
    """Yield the `Machines` for a command: a pool of workers, and a function that opens the sandbox.

    The pool runs `jobs` jobs at once. Sandboxes run on this machine, unless `cluster` gives the address of a Dask
    cluster. `sandbox` is "docker", "bubblewrap" or None for the configured one. `plaintext` allows a cluster without
    TLS. Sandboxes on this machine cannot see the `private` folders. Raises InputError if `cluster` is given but Dask is
    not installed.
    """
    if not cluster:
        yield Machines(partial(open_sandbox, taskset, sandbox, *private), local_workers(jobs, progress))
        return
    if not find_spec("distributed"):
        raise InputError("--cluster needs Dask; install taskmine with its `cluster` extra.")
    from taskmine.sandbox.cluster.backend import Cluster, ClusterSandbox

    choice = _sandbox_choice(taskset, sandbox)
    with closing(Cluster(cluster, plaintext, choice.backend, choice.image)) as backend:
        yield Machines(partial(ClusterSandbox, backend), Workers(jobs or backend.slots, progress, backend.place))
