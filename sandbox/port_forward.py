"""The host's end of `inside/relay.py`: one port in a sandbox that leads to one Unix socket, and nowhere else."""

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from taskmine.core.errors import MachineryError, WorkerLost

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class PortForward:
    port: int
    socket_path: str
    should_stop: Callable[[], bool]


class PortForwarder:
    def __init__(self, passage: PortForward, send: Callable[[bytes], None]) -> None:
        self._passage, self._write, self._lock = passage, send, threading.Lock()
        self._open: dict[int, socket.socket] = {}
        self._over = threading.Event()

    def carry(self, read_line: Callable[[], bytes], take: Callable[[int], bytes]) -> None:
        """Until the command has ended."""
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            while (frame := json.loads(read_line()))[0]:
                self._deliver(frame[0], frame[1], take(max(frame[1], 0)))
            self._send(0, -1)
        finally:
            self._over.set()
            for number in list(self._open):
                self._deliver(number, -1, b"")

    def _send(self, number: int, size: int, data: bytes = b"") -> None:
        with self._lock, suppress(MachineryError, WorkerLost):  # the reader reports a lost sandbox
            if not self._over.is_set():
                self._write(json.dumps([number, size]).encode() + b"\n" + data)
            if not number and size < 0:
                self._over.set()

    def _watch(self) -> None:
        while not self._over.wait(_POLL_SECONDS):
            if self._passage.should_stop():
                self._send(0, 0)
                break

    def _deliver(self, number: int, size: int, data: bytes) -> None:
        with suppress(KeyError, OSError):
            if size > 0:
                self._open[number].sendall(data)
            elif size < 0:
                self._open.pop(number).shutdown(socket.SHUT_RDWR)
            else:
                connection = self._open[number] = socket.socket(socket.AF_UNIX)
                connection.connect(self._passage.socket_path)
                threading.Thread(target=self._return, args=(number, connection), daemon=True).start()

    def _return(self, number: int, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            for data in iter(lambda: connection.recv(1 << 18), b""):
                self._send(number, len(data), data)
        self._send(number, -1)
