"""What runs on a Dask worker: its own sandbox back end, lent to one caller."""

import asyncio
import os
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any, TypeVar

from taskmine.core import cache
from taskmine.sandbox.backends import Channel, SandboxSpec
from taskmine.sandbox.isolation import Sandbox, note_use
from taskmine.sandbox.trimming import hold_cache

T = TypeVar("T")
LEASE_SECONDS = 30


class Host:
    """A Dask actor. If its caller falls silent, its sandboxes are ended, as they would be by a local caller's death."""

    def __init__(self) -> None:
        self._channels: dict[int, Channel] = {}
        self._numbers, self._heard = count(), time.monotonic()
        self._threads = ThreadPoolExecutor(256)  # most of them only wait for a sandbox to speak
        threading.Thread(target=self._keep_lease, daemon=True).start()

    def _keep_lease(self) -> None:
        while time.monotonic() - self._heard < LEASE_SECONDS:
            time.sleep(1)
        for number in list(self._channels):
            self._close(number)
        self._threads.shutdown(wait=False)

    async def _blocking(self, function: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    async def renew(self) -> None:
        self._heard = time.monotonic()

    async def choose(self, name: str | None, image: str | None) -> dict[str, Any]:
        await self._blocking(hold_cache)
        self._backend = backend = (await self._blocking(Sandbox.choose, name, image)).backend
        with cache.lock("machine"):  # it names this worker's volumes, so it lasts as long as they do
            cache.remember("machine", "id", machine := cache.recall("machine", "id") or uuid.uuid4().hex)
        facts = {"name": backend.name, "enforces": backend.enforces, "own_user": backend.own_user}
        return facts | {"machine": machine, "cpus": os.cpu_count() or 1}

    async def ask(self, method: str, *arguments: object) -> Any:
        return await self._blocking(getattr(self._backend, method), *arguments)

    async def start(self, spec: SandboxSpec) -> int:
        number = next(self._numbers)
        note_use(spec)
        self._channels[number] = await self._blocking(self._backend.start, spec)
        return number

    async def exchange(self, number: int, data: bytes, wants_reply: bool) -> bytes | None:
        """None once the sandbox is gone."""

        def exchange() -> bytes | None:
            try:
                self._channels[number].send(data) if data else None
                return self._channels[number].receive() or None if wants_reply else b""
            except (KeyError, OSError):
                return None

        return await self._blocking(exchange)

    def _close(self, number: int) -> str:
        return channel.close() if (channel := self._channels.pop(number, None)) else ""

    async def close(self, number: int) -> str:
        return await self._blocking(self._close, number)
