"""Sandboxes on Dask workers. All else stays with the caller: the repository, the task set and a model's key."""

import asyncio
import ipaddress
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

import dask.config
from distributed import Client

from taskmine.core.errors import InputError, MachineryError, TaskmineError, WorkerLost, one_line
from taskmine.sandbox.backends import Runtime, SandboxSpec
from taskmine.sandbox.backends.cluster_worker import LEASE_SECONDS, Host
from taskmine.sandbox.isolation import Sandbox

T = TypeVar("T")
log = logging.getLogger("taskmine")
_RENEW_SECONDS = 2
_WAIT_SECONDS = 60  # for a worker, when none is left


def require_private(address: str, plaintext: bool) -> None:
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    is_loopback = parts.hostname == "localhost"
    with suppress(ValueError):
        is_loopback |= ipaddress.ip_address(parts.hostname or "").is_loopback
    if not (parts.scheme == "tls" or is_loopback or plaintext):
        raise InputError(f"{address} would get your code unencrypted; use tls://, or pass --cluster-plaintext.")


class _Worker:
    """One worker's back end, at a distance."""

    def __init__(self, client: Any, address: str, slots: int, choice: tuple[str | None, str | None]) -> None:
        self.address, self.free, self.lost = address, slots, False
        self._future = client.submit(Host, actor=True, workers=[address], pure=False)
        try:
            self._host = self._future.result(LEASE_SECONDS)
        except Exception as error:
            cure = "install this version of taskmine there"
            raise MachineryError(f"The worker {address} cannot start ({one_line(repr(error))}); {cure}.") from None
        self.facts: dict[str, Any] = self.call("choose", *choice)
        self.ask = cache(lambda *question: self.call("ask", *question))

    def call(self, method: str, *arguments: object) -> Any:
        try:
            answer = None if self.lost else getattr(self._host, method)(*arguments)
            while answer and not self.lost:
                with suppress(
                    TimeoutError, asyncio.TimeoutError
                ):  # a machine that loses its power closes no connection
                    return answer.result(_RENEW_SECONDS if method != "renew" else LEASE_SECONDS)
                self.lost |= method == "renew"
        except TaskmineError:
            raise
        except Exception as error:
            log.debug("lost %s: %r", self.address, error)
        self.lost = True
        raise WorkerLost


class _Channel:
    def __init__(self, worker: _Worker, spec: SandboxSpec) -> None:
        self._worker, self._number = worker, worker.call("start", spec)

    def send(self, data: bytes) -> None:
        if data and self._worker.call("exchange", self._number, data, False) is None:
            raise BrokenPipeError

    def receive(self) -> bytes:
        return self._worker.call("exchange", self._number, b"", True) or b""

    def close(self) -> str:
        with suppress(WorkerLost):
            return str(self._worker.call("close", self._number))
        return ""


class Cluster:
    """A back end that is, for each job, the worker which that job was placed on."""

    def __init__(self, address: str, plaintext: bool, name: str | None, image: str | None) -> None:
        require_private(address, plaintext)
        self._plaintext, self._choice = plaintext, (name, image)
        if address.startswith("tls://") and not dask.config.get("distributed.comm.tls.ca-file", None):
            raise InputError(f"{address} needs certificates; set Dask's `distributed.comm.tls` settings.")
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # a lost worker is told in one line of ours
        try:
            self._client: Any = Client(address, timeout=15)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cure = "check the address and, for tls://, Dask's certificate settings"
            raise MachineryError(f"The cluster {address} does not answer ({one_line(str(error))}); {cure}.") from None
        self._workers: dict[str, _Worker] = {}
        self._changed, self._closed, self._here = threading.Condition(), threading.Event(), threading.local()
        try:
            self.slots = self._enlist()
        except BaseException:
            self.close()
            raise

    def _enlist(self) -> int:
        """Take in the workers that are new, and give how many jobs all can hold."""
        with suppress(TimeoutError, asyncio.TimeoutError):
            self._client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        for address, threads in self._client.nthreads().items():
            if address not in self._workers:
                require_private(address, self._plaintext)
                with suppress(WorkerLost):
                    worker = self._workers[address] = _Worker(self._client, address, threads, self._choice)
                    threading.Thread(target=self._renew, args=(worker,), daemon=True).start()
        if all(worker.lost for worker in self._workers.values()):
            raise MachineryError("The cluster has no worker that answers; start one with `dask worker`.")
        return sum(worker.free for worker in self._workers.values() if not worker.lost)

    def _renew(self, worker: _Worker) -> None:
        with suppress(WorkerLost):
            while not self._closed.wait(_RENEW_SECONDS):
                worker.call("renew")

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _take(self) -> _Worker:
        with self._changed:
            while not self._closed.is_set():
                if not (alive := [worker for worker in self._workers.values() if not worker.lost]):
                    self._enlist()
                elif (worker := max(alive, key=lambda worker: worker.free)).free:
                    worker.free -= 1
                    return worker
                else:
                    self._changed.wait(1)
        raise MachineryError("The cluster was closed.")

    def place(self, job: Callable[[], T]) -> T:
        while True:
            self._here.worker = worker = self._take()
            try:
                return job()
            except WorkerLost:
                log.info("The worker %s was lost, so its job goes to another.", worker.address)
            finally:
                with self._changed:
                    worker.free += 1
                    self._changed.notify()

    @property
    def worker(self) -> _Worker:
        worker: _Worker = self._here.worker
        return worker

    name = property(lambda self: self.worker.facts["name"])
    enforces = property(lambda self: self.worker.facts["enforces"])
    own_user = property(lambda self: self.worker.facts["own_user"])

    def pythons(self) -> list[str]:
        return list(self.worker.ask("pythons"))

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime:
        return self.worker.ask("runtime", python, system_packages)  # type: ignore[no-any-return]

    def runtime_on(self, image: str, system_packages: tuple[str, ...]) -> Runtime | None:
        return self.worker.ask("runtime_on", image, system_packages)  # type: ignore[no-any-return]

    def how_to_get(self, python: str) -> str:
        return f"on the worker {self.worker.address}, {self.worker.ask('how_to_get', python)}"

    def start(self, spec: SandboxSpec) -> _Channel:
        return _Channel(self.worker, spec)

    def has_volume(self, name: str) -> bool:
        return bool(self.worker.call("ask", "has_volume", name))

    def remove_volume(self, name: str) -> None:
        self.worker.call("ask", "remove_volume", name)


class ClusterSandbox(Sandbox):
    backend: Cluster

    machine = property(lambda self: self.backend.worker.facts["machine"])
    cpus = property(lambda self: self.backend.worker.facts["cpus"])
