"""Connecting to a Dask cluster, and sharing out its workers among jobs."""

import ipaddress
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import dask.config
from distributed import Client

from taskmine.core.errors import InputError, MachineryError, WorkerLost, one_line
from taskmine.sandbox.cluster.remote import TIMEOUT_ERRORS, RemoteWorker

_RENEW_SECONDS = 2
# A cluster that has no worker is given this long to get one.
_WAIT_FOR_WORKER_SECONDS = 60


def require_private(address: str, plaintext: bool) -> None:
    """Raise InputError unless `address` uses `tls://` or is a loopback address. `plaintext` turns the check off.

    The check keeps the user's code from crossing a network unencrypted.
    """
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    if not (parts.scheme == "tls" or _is_loopback(parts.hostname or "") or plaintext):
        raise InputError(f"{address} would get your code unencrypted; use tls://, or pass --cluster-plaintext.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _connect(address: str, plaintext: bool) -> Any:
    require_private(address, plaintext)
    if address.startswith("tls://") and not dask.config.get("distributed.comm.tls.ca-file", None):
        raise InputError(f"{address} needs certificates; set Dask's `distributed.comm.tls` settings.")
    # Dask logs tracebacks for a lost worker, which we report in one line of our own.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=15)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        advice = "check the address and, for tls://, Dask's certificate settings"
        raise MachineryError(f"The cluster {address} does not answer ({one_line(str(error))}); {advice}.") from None


class WorkerPool:
    """The workers of a Dask cluster. A job reserves a worker while it runs.

    Each worker can take as many jobs at once as it has threads. `slots` is the total for all workers, counted when the
    pool connects.
    """

    def __init__(self, address: str, plaintext: bool, backend_name: str | None, image: str | None) -> None:
        """Connect to the Dask scheduler at `address`, and prepare each worker to make sandboxes.

        `backend_name` is `docker`, `bubblewrap`, or None to let each worker choose. `image` is Docker's base image.

        Raises InputError for an unencrypted connection to another machine, unless `plaintext` is true. Raises
        MachineryError if no worker can be used.
        """
        self._plaintext = plaintext
        self._backend_name = backend_name
        self._image = image
        self._workers: dict[str, RemoteWorker] = {}
        self._slot_freed = threading.Condition()
        self._closed = threading.Event()
        self._client = _connect(address, plaintext)
        try:
            self._add_new_workers()
        except BaseException:
            self.close()
            raise
        self.slots = sum(worker.free_slots for worker in self._live_workers())

    def close(self) -> None:
        """Disconnect from the cluster. The workers end any remaining sandboxes shortly afterwards."""
        self._closed.set()
        self._client.close()

    @contextmanager
    def reserve(self) -> Iterator[RemoteWorker]:
        """Wait until a worker can take another job, and yield that worker. The job lasts until the block ends."""
        worker = self._take_slot()
        try:
            yield worker
        finally:
            with self._slot_freed:
                worker.free_slots += 1
                self._slot_freed.notify()

    def _take_slot(self) -> RemoteWorker:
        """Wait until a worker has room for a job, subtract one from its `free_slots`, and return that worker.

        The worker with the most room is chosen. If no known worker answers, the pool asks the cluster for new workers.
        Raises MachineryError if there are none, or if the pool is closed.
        """
        with self._slot_freed:
            while not self._closed.is_set():
                worker = max(self._live_workers(), key=lambda worker: worker.free_slots, default=None)
                if worker is None:
                    self._add_new_workers()
                elif worker.free_slots:
                    worker.free_slots -= 1
                    return worker
                else:
                    self._slot_freed.wait(1)
        raise MachineryError("The cluster was closed.")

    def _live_workers(self) -> list[RemoteWorker]:
        return [worker for worker in self._workers.values() if not worker.lost]

    def _add_new_workers(self) -> None:
        """Add the cluster's new workers to the pool. If the cluster has no worker, first wait a while for one.

        A background thread keeps telling each added worker that this process is alive.

        Raises MachineryError if the pool still has no live worker. Raises InputError if `require_private` refuses a
        worker's address.
        """
        with suppress(*TIMEOUT_ERRORS):
            self._client.wait_for_workers(1, timeout=_WAIT_FOR_WORKER_SECONDS)
        for address, threads in self._client.nthreads().items():
            if address in self._workers:
                continue
            require_private(address, self._plaintext)
            with suppress(WorkerLost):
                worker = RemoteWorker(self._client, address, threads, self._backend_name, self._image)
                self._workers[address] = worker
                threading.Thread(target=self._keep_renewing_lease, args=(worker,), daemon=True).start()
        if not self._live_workers():
            raise MachineryError("The cluster has no worker that answers; start one with `dask worker`.")

    def _keep_renewing_lease(self, worker: RemoteWorker) -> None:
        with suppress(WorkerLost):
            while not self._closed.wait(_RENEW_SECONDS):
                worker.call("renew")
