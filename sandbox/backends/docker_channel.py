"""The connection to the standard input and output of a sandbox that runs in a Docker container."""

import socket
from contextlib import suppress
from typing import Any

import docker
from docker.errors import DockerException
from docker.utils.socket import STDOUT, SocketError, frames_iter


class DockerChannel:
    """The connection to the standard input, output and error of one sandbox's Docker container.

    If the connection is cut, the container's first process reaches the end of its input, and the container ends.
    """

    def __init__(self, api: docker.APIClient, container: str) -> None:
        self._api = api
        self._container = container
        self._stream: Any = api.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        # Over a Unix socket or plain TCP, the SDK returns a read-only wrapper around the socket.
        self._socket = getattr(self._stream, "_sock", self._stream)
        self._socket.settimeout(None)
        self._frames = frames_iter(self._stream, tty=False)  # type: ignore[no-untyped-call]
        self._error_output = b""

    def send(self, data: bytes) -> None:
        """Write all of `data` to the container's standard input. Raises OSError if the container is gone."""
        self._socket.sendall(data)

    def receive(self) -> bytes:
        """Wait for the next bytes on the container's standard output, and return them, or b"" if it has ended.

        Any error output that arrives meanwhile is kept for `close` to return.
        """
        with suppress(SocketError, ValueError):
            for stream, data in self._frames:
                if stream == STDOUT:
                    return bytes(data)
                self._error_output += data
        return b""

    def close(self) -> str:
        """End the container, and return what has been received from its standard error."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._stream.close()
        self._socket.close()
        # The container has usually ended by itself.
        with suppress(DockerException, OSError):
            self._api.kill(self._container)
        return self._error_output.decode(errors="replace")
