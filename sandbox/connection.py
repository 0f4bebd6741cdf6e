"""Buffered reading from and writing to the supervisor, the first process of a sandbox."""

import threading

from taskmine.core.errors import MachineryError, one_line
from taskmine.sandbox.contract import Channel


class SupervisorConnection:
    """A buffered connection to the supervisor, the process that serves the host's requests inside a sandbox.

    Reading and writing raise MachineryError once the sandbox is gone.
    """

    def __init__(self, channel: Channel, backend_name: str) -> None:
        self._channel = channel
        self._backend_name = backend_name
        self._buffer = bytearray()
        self._closing = threading.Lock()
        self._error_output: str | None = None  # This is None until the sandbox has been closed.

    def close(self) -> None:
        """End the sandbox. Any thread may call this, any number of times."""
        with self._closing:
            if self._error_output is None:
                self._error_output = self._channel.close()

    def send(self, data: bytes) -> None:
        """Write bytes to the sandbox's standard input. Raises MachineryError if the sandbox is gone."""
        try:
            self._channel.send(data)
        except OSError:
            raise self._close_and_explain() from None

    def read_line(self) -> bytes:
        """Wait for the next line on the sandbox's standard output, and return it with its line break."""
        end = self._buffer.find(b"\n")
        while end < 0:
            searched = len(self._buffer)
            self._receive()
            end = self._buffer.find(b"\n", searched)
        return self.read_bytes(end + 1)

    def read_bytes(self, size: int) -> bytes:
        """Wait for exactly `size` bytes on the sandbox's standard output, and return them."""
        while len(self._buffer) < size:
            self._receive()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def _receive(self) -> None:
        try:
            data = self._channel.receive()
        except OSError:
            raise self._close_and_explain() from None
        if not data:
            raise self._close_and_explain()
        self._buffer += data

    def _close_and_explain(self) -> MachineryError:
        """Close a sandbox that has stopped answering, and return an error that quotes its last line of error output."""
        self.close()
        last_line = (self._error_output or "").strip().rpartition("\n")[2]
        advice = "raise `limits.disk_mb`" if "No space left" in last_line else "run `taskmine doctor`"
        cause = one_line(last_line) or "no message"
        return MachineryError(f"The {self._backend_name} sandbox ended early ({cause}); {advice}.")
