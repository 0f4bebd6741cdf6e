"""The sandbox's end of a forwarded port. The host's end is `sandbox/port_forward.py`.

The traffic travels over the standard input and output of the sandbox's first process (the supervisor), so the sandbox
needs no network. The supervisor loads this file for the length of one command.

The two ends exchange messages called frames. Each frame is a JSON line, in which `number` identifies a connection:

    [number, size]     `size` bytes of data follow.
    [number, OPEN]     The connection is new.
    [number, CLOSE]    The connection has ended.
    [CONTROL, STOP]    The host wants the command stopped.
    [CONTROL, CLOSE]   This is the sender's last frame.
"""

import itertools
import json
import os
import socket
import threading
from contextlib import suppress
from typing import BinaryIO, Dict

CONTROL = 0
OPEN = 0
STOP = 0
CLOSE = -1
CHUNK_BYTES = 1 << 18
_MAX_CONNECTIONS = 64


def encode_frame(number: int, size: int, data: bytes = b"") -> bytes:
    """Return one message of the port-forwarding protocol: the JSON line `[number, size]`, followed by `data`.

    `number` identifies the connection. `size` is the length of `data`, or one of the signals OPEN, STOP and CLOSE.
    """
    return json.dumps([number, size]).encode() + b"\n" + data


class Relay:
    """The sandbox's end of a forwarded port: it listens on a loopback port, and passes the traffic to the host.

    It reads the host's messages from `requests` and writes its own to `replies`. The attribute `stop_asked` becomes
    true when the host wants the running command stopped.
    """

    def __init__(self, port: int, requests: BinaryIO, replies: BinaryIO) -> None:
        self.stop_asked = False
        self._requests = requests
        self._replies = replies
        self._sending = threading.Lock()
        self._finished = False
        self._connections: Dict[int, socket.socket] = {}
        self._listener = socket.socket()
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._listener.bind(("127.0.0.1", port))
        self._listener.listen(_MAX_CONNECTIONS)
        self._reader = threading.Thread(target=self._copy_from_host, daemon=True)

    def start(self) -> None:
        """Begin to accept and forward connections, in background threads."""
        self._reader.start()
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def finish(self) -> None:
        """Stop listening on the port, tell the host that forwarding is over, and wait for the host to confirm it.

        After that, the streams to and from the host are free for ordinary requests and replies again.
        """
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._send(CONTROL, CLOSE)
        self._reader.join()

    def _send(self, number: int, size: int, data: bytes = b"") -> None:
        """Send the host one message about connection `number`.

        `size` is the length of `data`, or OPEN or CLOSE. The special number CONTROL ends the forwarding. Later messages
        are dropped, because the host then expects the command's result.
        """
        with self._sending:
            if self._finished:
                return
            self._replies.write(encode_frame(number, size, data))
            self._replies.flush()
            if number == CONTROL:
                self._finished = True

    def _accept_connections(self) -> None:
        # `accept` raises OSError once `finish` has shut the listener down.
        with suppress(OSError):
            for number in itertools.count(1):
                connection, _ = self._listener.accept()
                if len(self._connections) >= _MAX_CONNECTIONS:
                    connection.close()
                    continue
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._connections[number] = connection
                self._send(number, OPEN)
                threading.Thread(target=self._copy_to_host, args=(number, connection), daemon=True).start()

    def _copy_to_host(self, number: int, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            for data in iter(lambda: connection.recv(CHUNK_BYTES), b""):
                self._send(number, len(data), data)
        del self._connections[number]
        self._send(number, CLOSE)

    def _copy_from_host(self) -> None:
        for line in iter(self._requests.readline, b""):
            number, size = json.loads(line)
            if number != CONTROL:
                self._handle_frame(number, size)
            elif size == STOP:
                self.stop_asked = True
            else:
                return
        # The input has closed, so the host is gone. Ending the supervisor ends the whole sandbox.
        os._exit(1)

    def _handle_frame(self, number: int, size: int) -> None:
        """Act on one message from the host about connection `number`.

        If `size` is CLOSE, shut the connection down. Otherwise copy `size` bytes from the host to the connection.
        """
        data = self._requests.read(size) if size > 0 else b""
        # The command may have closed the connection already.
        with suppress(KeyError, OSError):
            if size == CLOSE:
                self._connections[number].shutdown(socket.SHUT_RDWR)
            else:
                self._connections[number].sendall(data)
