"""Forwarding one loopback port of a sandbox to one Unix socket on the host, and nowhere else.

This is how an agent with no network reaches the gateway, taskmine's proxy for calls to a model. The sandbox's end is
`inside/relay.py`, which describes the messages (frames) that the two ends exchange.
"""

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from taskmine.core.errors import MachineryError, WorkerLost
from taskmine.sandbox.connection import SupervisorConnection
from taskmine.sandbox.inside.relay import CHUNK_BYTES, CLOSE, CONTROL, OPEN, STOP, encode_frame

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class PortForward:
    """A request to connect a port in the sandbox to a Unix socket on the host while one command runs.

    `should_stop` is called at intervals. If it returns True, the command is stopped and reported as out of time.
    """

    port: int
    socket_path: str
    should_stop: Callable[[], bool]


class PortForwarder:
    """The host's end of a port that is forwarded out of a sandbox.

    Whenever a program in the sandbox connects to the port, this class connects to the host's Unix socket and copies
    data both ways.
    """

    def __init__(self, forward: PortForward, supervisor: SupervisorConnection) -> None:
        self._forward = forward
        self._supervisor = supervisor
        self._sending = threading.Lock()
        self._connections: dict[int, socket.socket] = {}
        self._finished = threading.Event()

    def run(self) -> None:
        """Forward traffic in both directions, and return when the sandbox's command has ended."""
        threading.Thread(target=self._watch_for_stop, daemon=True).start()
        try:
            while True:
                number, size = json.loads(self._supervisor.read_line())
                if number == CONTROL:
                    break
                self._handle_frame(number, size)
            self._send(CONTROL, CLOSE)
        finally:
            self._finished.set()
            for number in list(self._connections):
                self._handle_frame(number, CLOSE)

    def _send(self, number: int, size: int, data: bytes = b"") -> None:
        """Send the sandbox one message about connection `number`.

        `size` is the length of `data`, or STOP or CLOSE. The call `_send(CONTROL, CLOSE)` ends the forwarding. Later
        messages are dropped, because the sandbox would mistake them for a new request.
        """
        # A lost sandbox is reported by the thread that reads from it.
        with self._sending, suppress(MachineryError, WorkerLost):
            if not self._finished.is_set():
                self._supervisor.send(encode_frame(number, size, data))
            if number == CONTROL and size == CLOSE:
                self._finished.set()

    def _watch_for_stop(self) -> None:
        while not self._finished.wait(_POLL_SECONDS):
            if self._forward.should_stop():
                self._send(CONTROL, STOP)
                break

    def _handle_frame(self, number: int, size: int) -> None:
        """Act on one message from the sandbox about connection `number`.

        If `size` is OPEN or CLOSE, open or close that connection to the host's Unix socket. Otherwise read `size` bytes
        from the sandbox and write them to the connection.
        """
        data = self._supervisor.read_bytes(size) if size > 0 else b""
        # The host's side may have closed the connection already.
        with suppress(KeyError, OSError):
            if size == OPEN:
                self._connect(number)
            elif size == CLOSE:
                self._connections.pop(number).shutdown(socket.SHUT_RDWR)
            else:
                self._connections[number].sendall(data)

    def _connect(self, number: int) -> None:
        connection = socket.socket(socket.AF_UNIX)
        self._connections[number] = connection
        connection.connect(self._forward.socket_path)
        threading.Thread(target=self._copy_to_sandbox, args=(number, connection), daemon=True).start()

    def _copy_to_sandbox(self, number: int, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            while data := connection.recv(CHUNK_BYTES):
                self._send(number, len(data), data)
        self._send(number, CLOSE)
