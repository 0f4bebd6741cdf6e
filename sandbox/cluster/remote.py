"""The calling command's handles on one Dask worker and on the sandboxes that run there."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from taskmine.core.errors import MachineryError, TaskmineError, WorkerLost, one_line
from taskmine.sandbox.cluster.actor import LEASE_SECONDS, BackendActor, WorkerDescription
from taskmine.sandbox.contract import SandboxSpec

log = logging.getLogger("taskmine")

# These are two different classes before Python 3.11.
TIMEOUT_ERRORS = (TimeoutError, asyncio.TimeoutError)
_POLL_SECONDS = 2


class RemoteWorker:
    """A Dask worker with a `BackendActor` on it. Once the worker stops answering, every call raises WorkerLost."""

    def __init__(self, client: Any, address: str, slots: int, backend_name: str | None, image: str | None) -> None:
        """Start the actor and have it choose a back end. Raises MachineryError if the worker cannot do either."""
        self.address = address
        self.free_slots = slots
        self.lost = False
        self._answers: dict[tuple[object, ...], Any] = {}
        # Dask keeps the actor alive only as long as this future is referenced.
        self._future = client.submit(BackendActor, actor=True, workers=[address], pure=False)
        try:
            self._actor = self._future.result(LEASE_SECONDS)
        except Exception as error:
            advice = "install this version of taskmine there"
            raise MachineryError(f"The worker {address} cannot start ({one_line(repr(error))}); {advice}.") from None
        self.description: WorkerDescription = self.call("choose_backend", backend_name, image)

    def call(self, method: str, *arguments: object) -> Any:
        """Call the named method of the actor, and wait for its result for as long as the worker is alive.

        A TaskmineError on the worker is raised here too. Any other failure counts as the loss of the worker.
        """
        try:
            if not self.lost:
                reply = getattr(self._actor, method)(*arguments)
                # A machine that loses its power closes no connection. Only an unanswered renewal of the lease shows
                # that it is gone, so every other call keeps looking at the flag which the renewal then sets.
                if method == "renew":
                    return reply.result(LEASE_SECONDS)
                while not self.lost:
                    with suppress(*TIMEOUT_ERRORS):
                        return reply.result(_POLL_SECONDS)
        except TaskmineError:
            raise
        except Exception as error:
            log.debug("lost %s: %r", self.address, error)
        self.lost = True
        raise WorkerLost

    def call_backend_once(self, method: str, *arguments: object) -> Any:
        """Call a method of the worker's back end whose result never changes, and reuse that result from then on."""
        key = (method, *arguments)
        if key not in self._answers:
            self._answers[key] = self.call("call_backend", method, *arguments)
        return self._answers[key]


class RemoteChannel:
    """The channel to the supervisor of a sandbox that this class starts on a Dask worker."""

    def __init__(self, worker: RemoteWorker, spec: SandboxSpec) -> None:
        self._worker = worker
        self._number = worker.call("start", spec)

    def send(self, data: bytes) -> None:
        """Write all the bytes to the supervisor. Raises BrokenPipeError if the sandbox is gone."""
        if data and not self._worker.call("send", self._number, data):
            raise BrokenPipeError

    def receive(self) -> bytes:
        """Wait for some output from the supervisor and return it. An empty result means that the sandbox is gone."""
        return bytes(self._worker.call("receive", self._number))

    def close(self) -> str:
        """End the sandbox and return what it wrote to standard error, or "" if the worker is lost."""
        try:
            return str(self._worker.call("close", self._number))
        except WorkerLost:
            return ""
