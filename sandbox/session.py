"""One live sandbox, as the host sees it. The same code serves every back end."""

import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

from taskmine.core.errors import MachineryError, one_line
from taskmine.core.resources import read_resource
from taskmine.core.tree import MTIME, File, Tree, git_mode, in_writing_order, is_safe
from taskmine.sandbox.backends import ENVIRONMENT, Backend, SandboxSpec
from taskmine.sandbox.port_forward import PortForward, PortForwarder

Limit = Literal["time", "stall", "memory", "processes"]

PATH = f"{ENVIRONMENT}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
VARIABLES = {"PATH": PATH, "HOME": "/tmp/home", "USER": "nobody", "LANG": "C.UTF-8", "TZ": "UTC"}
_GRACE_SECONDS = 300  # how long the supervisor may be silent beyond a command's own limit
_MAX_COLLECTED = 512 << 20


@dataclass(frozen=True)
class CommandResult:
    status: int | None  # None when a limit stopped the command
    stopped: Limit | None
    output: str  # both streams; only the two ends of a long output
    seconds: float
    silence: float  # the longest that the heartbeat paused


@dataclass(frozen=True)
class CollectedFiles:
    written: dict[str, File]
    read: list[str]
    gone: list[str]


class Session:
    """Paths are relative to the sandbox's /task folder."""

    def __init__(self, backend: Backend, spec: SandboxSpec) -> None:
        self._backend, self._spec = backend, spec
        self._channel = backend.start(spec)
        self._buffer = bytearray()
        self._laid: dict[str, File] = {}
        self._closing = threading.Lock()
        self._last_words: str | None = None

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._closing:
            if self._last_words is None:
                self._last_words = self._channel.close()

    def lay(self, tree: Tree) -> None:
        """Make the writable folders hold this tree and nothing else. Only what differs is sent."""
        stale = [path for path, file in self._laid.items() if tree.get(path) != file]
        for path in self._ask({"do": "sweep", "drop": stale})["gone"]:
            del self._laid[path]
        missing = {path: file for path, file in tree.items() if path not in self._laid}
        self._ask({"do": "write", "mtime": MTIME}, _framed(missing))
        self._laid.update(missing)

    def run(
        self,
        script: str,
        variables: Mapping[str, str] | None = None,
        seconds: float | None = None,
        heartbeat: tuple[str, float] = ("", 0),
        *,
        given: bytes = b"",
        spare: bool = False,
        passage: PortForward | None = None,
    ) -> CommandResult:
        """Run a shell script, with `given` as its input, and end what it leaves running unless that is to be spared.

        `heartbeat` is a file that, once it exists, must grow within so many seconds.
        """
        seconds = seconds or self._spec.limits.run_seconds
        request = {
            "do": "run",
            "script": script,
            "variables": {**VARIABLES, **(variables or {})},
            "seconds": seconds,
            "heartbeat": heartbeat,
            "limits": {**self._spec.limits.model_dump(), "own_user": self._backend.own_user},
            "input_bytes": len(given),
            "spare": spare,
            "relay": passage and (read_resource("sandbox/inside/relay.py").decode(), passage.port),
        }
        reply = self._ask(request, [given], seconds, passage)
        return CommandResult(reply["status"], reply["stopped"], reply["output"], reply["seconds"], reply["silence"])

    def collect(self, folder: str, suffix: str = "", skip: Sequence[str] = ()) -> CollectedFiles | None:
        """What commands wrote and read below a folder since it was laid, or None if they wrote too much."""
        reply = self._ask(
            {"do": "collect", "folder": folder, "suffix": suffix, "skip": skip, "max_bytes": _MAX_COLLECTED}
        )
        if reply.get("overflow"):
            return None
        written = {path: file for path, file in reply["files"].items() if is_safe(path)}
        return CollectedFiles(written, reply["read"], reply["gone"])

    def _ask(
        self,
        request: Mapping[str, object],
        body: Iterable[bytes] = (),
        seconds: float = 0,
        passage: PortForward | None = None,
    ) -> dict[str, Any]:
        deadline = threading.Timer(seconds + _GRACE_SECONDS, self.close)
        deadline.daemon = True
        deadline.start()
        try:
            for data in chain([json.dumps(request).encode() + b"\n"], body):
                self._send(data)
            if passage:
                PortForwarder(passage, self._send).carry(self._line, self._take)
            reply: dict[str, Any] = json.loads(self._line())
            reply["files"] = {path: File.of(self._take(size), git_mode(mode)) for path, mode, size in reply["files"]}
            return reply
        finally:
            deadline.cancel()

    def _line(self) -> bytes:
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            self._receive()
        return self._take(end + 1)

    def _take(self, size: int) -> bytes:
        while len(self._buffer) < size:
            self._receive()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def _send(self, data: bytes) -> None:
        try:
            self._channel.send(data)
        except OSError:
            raise self._lost() from None

    def _receive(self) -> None:
        try:
            data = self._channel.receive()
        except OSError:
            raise self._lost() from None
        if not data:
            raise self._lost()
        self._buffer += data

    def _lost(self) -> MachineryError:
        self.close()
        words = (self._last_words or "").strip().rpartition("\n")[2]
        cure = "raise `limits.disk_mb`" if "No space left" in words else "run `taskmine doctor`"
        return MachineryError(
            f"The {self._backend.name} sandbox ended early ({one_line(words) or 'no message'}); {cure}."
        )


def _framed(tree: Tree) -> Iterator[bytes]:
    batch = bytearray()
    for path, file in in_writing_order(tree):
        data = file.read()
        batch += json.dumps([path, file.mode, len(data)]).encode() + b"\n" + data
        if len(batch) > 1 << 18:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch) + b"\n"
