"""The part that runs on a Dask worker, and lends that machine's own back end to one calling command."""

import asyncio
import itertools
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from taskmine.core import cache
from taskmine.sandbox.contract import Channel, SandboxSpec
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.trimming import hold_cache
from taskmine.sandbox.volume_usage import record_use

T = TypeVar("T")
LEASE_SECONDS = 30


@dataclass(frozen=True)
class WorkerDescription:
    """The facts about a worker that do not change: the like-named properties of its `Backend` and its `Sandbox`."""

    name: str
    enforces: dict[str, str]
    own_user: bool
    machine: str
    cpus: int


def _machine_id() -> str:
    """Return a random id for this worker's set of volumes. It is kept in the cache, so it lasts as long as they do."""
    with cache.lock("machine"):
        machine_id = cache.recall("machine", "id") or uuid.uuid4().hex
        cache.remember("machine", "id", machine_id)
    return str(machine_id)


class BackendActor:
    """A Dask actor that starts sandboxes on its worker and passes bytes to and from them, knowing each by a number.

    If the caller does not call `renew` for `LEASE_SECONDS`, the sandboxes are ended, just as local ones end when their
    command dies. The methods are coroutines because Dask would run an actor's plain methods one at a time.
    """

    def __init__(self) -> None:
        self._channels: dict[int, Channel] = {}
        self._numbers = itertools.count()
        self._last_renewal = time.monotonic()
        # Most of these threads only wait for a sandbox's output, so there can be many.
        self._threads = ThreadPoolExecutor(256)
        threading.Thread(target=self._close_all_when_lease_ends, daemon=True).start()

    async def renew(self) -> None:
        """Note that the caller is still alive."""
        self._last_renewal = time.monotonic()

    async def choose_backend(self, name: str | None, image: str | None) -> WorkerDescription:
        """Choose this worker's back end as `Sandbox.choose` does, and describe it. This must be the first call."""
        await self._in_thread(hold_cache)
        sandbox = await self._in_thread(Sandbox.choose, name, image)
        backend = sandbox.backend
        self._backend = backend
        return WorkerDescription(backend.name, backend.enforces, backend.own_user, _machine_id(), sandbox.cpus)

    async def call_backend(self, method: str, *arguments: object) -> Any:
        """Call the named method of this worker's back end, and return its result."""
        return await self._in_thread(getattr(self._backend, method), *arguments)

    async def start(self, spec: SandboxSpec) -> int:
        """Start a sandbox, and return the number by which later calls refer to it."""
        number = next(self._numbers)
        record_use(spec.volumes.values())
        self._channels[number] = await self._in_thread(self._backend.start, spec)
        return number

    async def send(self, number: int, data: bytes) -> bool:
        """Write bytes to a sandbox's supervisor. Return False if the sandbox is gone."""
        try:
            await self._in_thread(self._channels[number].send, data)
        except (KeyError, OSError):
            return False
        return True

    async def receive(self, number: int) -> bytes:
        """Wait for some output from a sandbox's supervisor. An empty result means that the sandbox is gone."""
        try:
            return await self._in_thread(self._channels[number].receive)
        except (KeyError, OSError):
            return b""

    async def close(self, number: int) -> str:
        """End a sandbox and return what it wrote to standard error, or "" if it was closed before."""
        return await self._in_thread(self._close, number)

    def _close(self, number: int) -> str:
        channel = self._channels.pop(number, None)
        return channel.close() if channel else ""

    def _close_all_when_lease_ends(self) -> None:
        while time.monotonic() - self._last_renewal < LEASE_SECONDS:
            time.sleep(1)
        for number in list(self._channels):
            self._close(number)
        self._threads.shutdown(wait=False)

    async def _in_thread(self, function: Callable[..., T], *arguments: object) -> T:
        """Run a blocking function without holding up the worker's event loop."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
