"""The back end that runs sandboxes on a Dask cluster, by forwarding each call to Docker or bubblewrap on a worker."""

import logging
import threading
from collections.abc import Callable
from typing import TypeVar

from taskmine.core.errors import WorkerLost
from taskmine.sandbox.cluster.pool import WorkerPool
from taskmine.sandbox.cluster.remote import RemoteChannel, RemoteWorker
from taskmine.sandbox.contract import Runtime, SandboxSpec
from taskmine.sandbox.isolation import Sandbox

T = TypeVar("T")
log = logging.getLogger("taskmine")


class Cluster:
    """A back end whose sandboxes run on the workers of a Dask cluster.

    Call `place(job)` to run a job. That assigns a worker to the calling thread, and the other methods then use that
    worker. All of a job's sandboxes and installed packages are therefore on one machine.
    """

    def __init__(self, address: str, plaintext: bool, name: str | None, image: str | None) -> None:
        """Connect to the Dask scheduler at `address`.

        `plaintext` allows an unencrypted connection. `name` says what the workers make sandboxes with: `docker`,
        `bubblewrap`, or None to let each choose. `image` is the base image for Docker.
        """
        self._pool = WorkerPool(address, plaintext, name, image)
        self._this_thread = threading.local()
        self.slots = self._pool.slots

    def close(self) -> None:
        """Disconnect from the cluster."""
        self._pool.close()

    def place(self, job: Callable[[], T]) -> T:
        """Wait for a free Dask worker, assign that worker to this thread, and return the result of `job()`.

        `job` runs in the calling thread, and only its sandboxes run on the worker. If the worker stops answering, `job`
        is called again with another worker.
        """
        while True:
            with self._pool.reserve() as worker:
                self._this_thread.worker = worker
                try:
                    return job()
                except WorkerLost:
                    log.info("The worker %s was lost, so its job goes to another.", worker.address)

    @property
    def worker(self) -> RemoteWorker:
        """Return the worker that `place` gave to the calling thread's job."""
        worker: RemoteWorker = self._this_thread.worker
        return worker

    @property
    def name(self) -> str:
        """Return what this thread's Dask worker makes sandboxes with: `docker` or `bubblewrap`."""
        return self.worker.description.name

    @property
    def enforces(self) -> dict[str, str]:
        """Return a dict that says how this thread's Dask worker enforces each limit, as in `{"disk": "kernel"}`."""
        return self.worker.description.enforces

    @property
    def own_user(self) -> bool:
        """Tell whether `RLIMIT_NPROC` can limit a sandbox's processes on this thread's Dask worker.

        That works only if the kernel counts the sandbox's processes separately from those outside the sandbox.
        """
        return self.worker.description.own_user

    def pythons(self) -> list[str]:
        """Return the Python versions that sandboxes on this thread's Dask worker can have."""
        return list(self.worker.call_backend_once("pythons"))

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime:
        """Have this thread's Dask worker prepare this Python version and these apt packages, and return the result."""
        runtime: Runtime = self.worker.call_backend_once("runtime", python, system_packages)
        return runtime

    def runtime_on(self, image: str, system_packages: tuple[str, ...]) -> Runtime | None:
        """Have this thread's Dask worker prepare the Docker image `image` with these apt packages added.

        Return the resulting `Runtime`, or None if the worker cannot run Docker images.
        """
        runtime: Runtime | None = self.worker.call_backend_once("runtime_on", image, system_packages)
        return runtime

    def how_to_get(self, python: str) -> str:
        """Return advice on making a missing Python version available on this thread's Dask worker."""
        return f"on the worker {self.worker.address}, {self.worker.call_backend_once('how_to_get', python)}"

    def start(self, spec: SandboxSpec) -> RemoteChannel:
        """Start a sandbox on this thread's Dask worker, and return a connection to its standard input and output."""
        return RemoteChannel(self.worker, spec)

    def has_volume(self, name: str) -> bool:
        """Tell whether this thread's Dask worker has the named volume (a cached folder that sandboxes mount)."""
        return bool(self.worker.call("call_backend", "has_volume", name))

    def remove_volume(self, name: str) -> None:
        """Delete the named volume (a cached folder that sandboxes mount) from this thread's Dask worker, if present."""
        self.worker.call("call_backend", "remove_volume", name)


class ClusterSandbox(Sandbox):
    """A `Sandbox` that opens its sandboxes on a Dask cluster.

    Each thread uses the worker that `Cluster.place` assigned to it.
    """

    backend: Cluster

    def __init__(self, backend: Cluster) -> None:
        super().__init__(backend)

    @property
    def machine(self) -> str:
        """Return the id of the package cache on this thread's Dask worker. The id serves to tell machines apart."""
        return self.backend.worker.description.machine

    @property
    def cpus(self) -> int:
        """Return the number of processors of the Dask worker that is assigned to this thread."""
        return self.backend.worker.description.cpus
