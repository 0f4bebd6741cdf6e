"""The connection to a supervisor that runs in a container."""

import socket
from contextlib import suppress
from typing import Any

import docker
from docker.errors import DockerException
from docker.utils.socket import STDOUT, SocketError, frames_iter


class Attachment:
    """A started container's standard streams. Cutting the connection closes its input, which ends it."""

    def __init__(self, api: docker.APIClient, container: str) -> None:
        self._api, self._container = api, container
        self._stream: Any = api.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        self._socket = getattr(self._stream, "_sock", self._stream)
        self._socket.settimeout(None)
        self._frames = frames_iter(self._stream, tty=False)  # type: ignore[no-untyped-call]
        self._errors = b""

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self) -> bytes:
        with suppress(SocketError, ValueError):
            for stream, data in self._frames:
                if stream == STDOUT:
                    return bytes(data)
                self._errors += data
        return b""

    def close(self) -> str:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._stream.close()
        self._socket.close()
        with suppress(DockerException, OSError):  # it has usually ended by itself
            self._api.kill(self._container)
        return self._errors.decode(errors="replace")
