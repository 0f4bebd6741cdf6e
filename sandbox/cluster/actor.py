"""The code that runs on a Dask worker, where it starts sandboxes for a taskmine command on another machine."""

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
    """The unchanging facts about a Dask worker.

    `name`, `enforces` and `own_user` describe the worker's Docker or bubblewrap, and `Backend` explains each. `machine`
    is a random id that tells machines apart. `cpus` is the worker's number of processors.
    """

    name: str
    enforces: dict[str, str]
    own_user: bool
    machine: str
    cpus: int


def _machine_id() -> str:
    """Return the random id that tells this worker's package cache from the caches of other machines.

    The id is made on first use and stored in that cache, so it lasts as long as the packages do.
    """
    with cache.lock("machine"):
        machine_id = cache.recall("machine", "id") or uuid.uuid4().hex
        cache.remember("machine", "id", machine_id)
    return str(machine_id)


class BackendActor:
    """An object that lives on a Dask worker (an actor) and runs sandboxes there for a remote taskmine command.

    The command must call `renew` at least every `LEASE_SECONDS`. Otherwise the actor assumes that the command has died,
    and ends all its sandboxes.

    The methods are coroutines because Dask would run plain methods one at a time.
    """

    def __init__(self) -> None:
        self._channels: dict[int, Channel] = {}
        self._numbers = itertools.count()
        self._last_renewal = time.monotonic()
        # Most of these threads only wait for a sandbox's output, so there can be many.
        self._threads = ThreadPoolExecutor(256)
        threading.Thread(target=self._close_all_when_lease_ends, daemon=True).start()

    async def renew(self) -> None:
        """Record that the calling taskmine command is alive, so that its sandboxes last another `LEASE_SECONDS`."""
        self._last_renewal = time.monotonic()

    async def choose_backend(self, name: str | None, image: str | None) -> WorkerDescription:
        """Choose Docker or bubblewrap for this worker's sandboxes, and return a description of the worker.

        Call this method first, because the other methods use the chosen back end. `name` is `docker`, `bubblewrap`, or
        None for whichever works. `image` is Docker's base image.

        From this call on, other processes cannot delete old entries from the worker's cache.
        """
        await self._in_thread(hold_cache)
        sandbox = await self._in_thread(Sandbox.choose, name, image)
        backend = sandbox.backend
        self._backend = backend
        return WorkerDescription(backend.name, backend.enforces, backend.own_user, _machine_id(), sandbox.cpus)

    async def call_backend(self, method: str, *arguments: object) -> Any:
        """Call the named method of this worker's `Backend` (Docker or bubblewrap), and return its result."""
        return await self._in_thread(getattr(self._backend, method), *arguments)

    async def start(self, spec: SandboxSpec) -> int:
        """Start a sandbox, and return the number by which later calls refer to it."""
        number = next(self._numbers)
        record_use(spec.volumes.values())
        self._channels[number] = await self._in_thread(self._backend.start, spec)
        return number

    async def send(self, number: int, data: bytes) -> bool:
        """Write `data` to the standard input of sandbox `number`. Return True, or False if the sandbox is gone."""
        try:
            await self._in_thread(self._channels[number].send, data)
        except (KeyError, OSError):
            return False
        return True

    async def receive(self, number: int) -> bytes:
        """Wait for the next bytes of output from sandbox `number`, and return them, or b"" if it is gone."""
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
