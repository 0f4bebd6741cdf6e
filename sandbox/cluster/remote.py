"""The local objects through which a taskmine command talks to one Dask worker and to the sandboxes on it."""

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
    """A local handle on one Dask worker, through which sandboxes are started and used there.

    Calls go to a `BackendActor` on the worker. Once the worker stops answering, every call raises WorkerLost.
    """

    def __init__(self, client: Any, address: str, slots: int, backend_name: str | None, image: str | None) -> None:
        """Prepare the Dask worker at `address` to make sandboxes, by starting a `BackendActor` there.

        `slots` is how many jobs the worker may take at once. `backend_name` is `docker`, `bubblewrap`, or None for
        whichever works. `image` is Docker's base image.

        Raises MachineryError if the `BackendActor` cannot start, or if the worker cannot make sandboxes.
        """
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
        """Call the named method of the `BackendActor` on the worker, and return the method's result.

        Only `renew` has a time limit. Other calls wait for as long as the worker is alive.

        A TaskmineError from the method is raised here too. Any other failure sets `self.lost` and raises WorkerLost.
        """
        try:
            if not self.lost:
                reply = getattr(self._actor, method)(*arguments)
                # A machine that loses its power closes no connection. Only an unanswered `renew` call shows
                # that it is gone, and that sets `self.lost`. Every other call therefore keeps checking `self.lost`.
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
        """Call the named method of the worker's `Backend`, and cache its result for later calls with these arguments.

        Use this only for methods whose result never changes.
        """
        key = (method, *arguments)
        if key not in self._answers:
            self._answers[key] = self.call("call_backend", method, *arguments)
        return self._answers[key]


class RemoteChannel:
    """A connection to the standard input and output of a sandbox on a Dask worker. Creating it starts the sandbox."""

    def __init__(self, worker: RemoteWorker, spec: SandboxSpec) -> None:
        self._worker = worker
        self._number = worker.call("start", spec)

    def send(self, data: bytes) -> None:
        """Write all of `data` to the sandbox's standard input. Raises BrokenPipeError if the sandbox is gone."""
        if data and not self._worker.call("send", self._number, data):
            raise BrokenPipeError

    def receive(self) -> bytes:
        """Wait for the next bytes on the sandbox's standard output, and return them, or b"" if the sandbox is gone."""
        return bytes(self._worker.call("receive", self._number))

    def close(self) -> str:
        """End the sandbox and return what it wrote to standard error, or "" if the worker is lost."""
        try:
            return str(self._worker.call("close", self._number))
        except WorkerLost:
            return ""
