"""The back end that passes each job's calls on to the back end of a Dask worker."""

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
    """A back end whose sandboxes run on a Dask cluster.

    A job must be run through `place`, which gives the calling thread a worker. The members of `Backend` then answer
    for that worker, so all of one job's sandboxes and volumes are on one machine.
    """

    def __init__(self, address: str, plaintext: bool, name: str | None, image: str | None) -> None:
        """Connect to the scheduler at an address. `name` and `image` choose each worker's own back end."""
        self._pool = WorkerPool(address, plaintext, name, image)
        self._this_thread = threading.local()
        self.slots = self._pool.slots

    def close(self) -> None:
        """Disconnect from the cluster."""
        self._pool.close()

    def place(self, job: Callable[[], T]) -> T:
        """Run a job in this thread with its sandboxes on a free worker, and run it again if that worker is lost."""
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
        """Return the name of the current worker's back end."""
        return self.worker.description.name

    @property
    def enforces(self) -> dict[str, str]:
        """Map each limit to what enforces it on the current worker."""
        return self.worker.description.enforces

    @property
    def own_user(self) -> bool:
        """Tell whether the current worker's kernel counts a sandbox's processes apart from the host's."""
        return self.worker.description.own_user

    def pythons(self) -> list[str]:
        """Return the Python versions that sandboxes on the current worker can have."""
        return list(self.worker.call_backend_once("pythons"))

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime:
        """Prepare a runtime with this Python version and these apt packages on the current worker."""
        runtime: Runtime = self.worker.call_backend_once("runtime", python, system_packages)
        return runtime

    def runtime_on(self, image: str, system_packages: tuple[str, ...]) -> Runtime | None:
        """Prepare a runtime from an image on the current worker. Return None if that worker cannot run images."""
        runtime: Runtime | None = self.worker.call_backend_once("runtime_on", image, system_packages)
        return runtime

    def how_to_get(self, python: str) -> str:
        """Return advice on making a missing Python version available on the current worker."""
        return f"on the worker {self.worker.address}, {self.worker.call_backend_once('how_to_get', python)}"

    def start(self, spec: SandboxSpec) -> RemoteChannel:
        """Start a sandbox on the current worker, and return the channel to its supervisor."""
        return RemoteChannel(self.worker, spec)

    def has_volume(self, name: str) -> bool:
        """Tell whether the current worker has the named volume."""
        return bool(self.worker.call("call_backend", "has_volume", name))

    def remove_volume(self, name: str) -> None:
        """Remove the named volume from the current worker, if it exists."""
        self.worker.call("call_backend", "remove_volume", name)


class ClusterSandbox(Sandbox):
    """A `Sandbox` on a cluster, whose machine is the worker that the calling thread's job was placed on."""

    backend: Cluster

    def __init__(self, backend: Cluster) -> None:
        super().__init__(backend)

    @property
    def machine(self) -> str:
        """Return the id of the current worker's set of volumes."""
        return self.backend.worker.description.machine

    @property
    def cpus(self) -> int:
        """Return the number of processors of the current worker."""
        return self.backend.worker.description.cpus
