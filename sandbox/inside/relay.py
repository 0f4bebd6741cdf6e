"""Carries connections to one loopback port of a sandbox over the supervisor's own streams, so no network is opened.

The supervisor loads it for one command. A frame is a JSON line `[connection, size]` and so many bytes: none opens a
connection, and a size of -1 closes it. On connection 0 the host asks to stop the command, and each side says goodbye.
"""

import json
import os
import socket
import threading
from contextlib import suppress
from typing import BinaryIO, Dict

_MAX_CONNECTIONS = 64


class Relay:
    def __init__(self, port: int, requests: BinaryIO, replies: BinaryIO) -> None:
        self._requests, self._replies, self._lock = requests, replies, threading.Lock()
        self._open: Dict[int, socket.socket] = {}
        self._listener = socket.socket()
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._listener.bind(("127.0.0.1", port))
        self._listener.listen(_MAX_CONNECTIONS)
        self._reader = threading.Thread(target=self._from_host, daemon=True)
        self._over = self.stop_asked = False

    def start(self) -> None:
        self._reader.start()
        threading.Thread(target=self._accept, daemon=True).start()

    def finish(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._send(0, -1)
        self._reader.join()

    def _send(self, number: int, size: int, data: bytes = b"") -> None:
        with self._lock:
            if not self._over:
                self._replies.write(json.dumps([number, size]).encode() + b"\n" + data)
                self._replies.flush()
            self._over |= not number

    def _accept(self) -> None:
        with suppress(OSError):
            for number in range(1, 1 << 30):
                connection = self._listener.accept()[0]
                if len(self._open) >= _MAX_CONNECTIONS:
                    connection.close()
                    continue
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._open[number] = connection
                self._send(number, 0)
                threading.Thread(target=self._to_host, args=(number, connection), daemon=True).start()

    def _to_host(self, number: int, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            for data in iter(lambda: connection.recv(1 << 18), b""):
                self._send(number, len(data), data)
        del self._open[number]
        self._send(number, -1)

    def _from_host(self) -> None:
        for number, size in map(json.loads, iter(self._requests.readline, b"")):
            data = self._requests.read(max(size, 0))
            if not number and size < 0:
                return
            self.stop_asked |= not number
            with suppress(KeyError, OSError):
                if size < 0:
                    self._open[number].shutdown(socket.SHUT_RDWR)
                else:
                    self._open[number].sendall(data)
        os._exit(1)
