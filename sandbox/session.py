"""One live sandbox as the host sees it: putting files in, running commands, and taking files out.

The same code serves every back end. Each operation is one request to `inside/supervisor.py`.
"""

import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from taskmine.core.resources import read_resource
from taskmine.core.tree import MTIME, File, Tree, git_mode, in_writing_order, is_safe
from taskmine.sandbox.connection import SupervisorConnection
from taskmine.sandbox.contract import Backend, SandboxSpec
from taskmine.sandbox.paths import ENVIRONMENT
from taskmine.sandbox.port_forward import PortForward, PortForwarder

# These are the reasons for which a command can be stopped. `stall` means that its heartbeat file stopped growing.
Limit = Literal["time", "stall", "memory", "processes"]

PATH = f"{ENVIRONMENT}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Every command starts with these environment variables, and with none of the host's.
VARIABLES = {"PATH": PATH, "HOME": "/tmp/home", "USER": "nobody", "LANG": "C.UTF-8", "TZ": "UTC"}

# The host ends a sandbox whose supervisor has not replied this long after a command's own time limit.
_GRACE_SECONDS = 300
_MAX_COLLECTED_BYTES = 512 << 20
_BATCH_BYTES = 1 << 18


@dataclass(frozen=True)
class CommandResult:
    """How a command in a sandbox ended, and what it printed."""

    status: int | None  # This is the exit status, or None if a limit stopped the command.
    stopped: Limit | None
    output: str  # This mixes both streams. Of a long output, only the beginning and the end are kept.
    seconds: float
    silence: float  # This is the longest time, in seconds, for which the heartbeat file did not grow.


@dataclass(frozen=True)
class CollectedFiles:
    """What commands did in a sandbox's folder: the files that they wrote, and which of ours they read or removed."""

    written: dict[str, File]
    read: list[str]
    gone: list[str]


class Session:
    """One running sandbox, which ends when the session is closed or its `with` block is left.

    Paths are relative to the sandbox's /task folder. Every operation raises MachineryError if the sandbox has ended.
    """

    def __init__(self, backend: Backend, spec: SandboxSpec) -> None:
        self._backend = backend
        self._spec = spec
        self._supervisor = SupervisorConnection(backend.start(spec), backend.name)
        self._sent_files: dict[str, File] = {}

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the sandbox and every process in it. Any thread may call this, any number of times."""
        self._supervisor.close()

    def lay(self, tree: Tree) -> None:
        """Make /task hold exactly this tree and empty the temporary folders, undoing all that commands have written.

        Only the files that differ from those already there are sent.
        """
        outdated = [path for path, file in self._sent_files.items() if tree.get(path) != file]
        for path in self._request({"do": "sweep", "drop": outdated})["gone"]:
            del self._sent_files[path]
        missing = {path: file for path, file in tree.items() if path not in self._sent_files}
        self._request({"do": "write", "mtime": MTIME}, _encode_files(missing))
        self._sent_files.update(missing)

    def run(
        self,
        script: str,
        variables: Mapping[str, str] | None = None,
        seconds: float | None = None,
        heartbeat: tuple[str, float] = ("", 0),
        *,
        stdin: bytes = b"",
        keep_background: bool = False,
        port_forward: PortForward | None = None,
    ) -> CommandResult:
        """Run a shell script in /task until it ends or hits a limit, and then end the processes that it left.

        `seconds` replaces the sandbox's usual time limit. `heartbeat` is an absolute path and a number of seconds: once
        that file exists, the script is stopped if the file does not grow for that long. `stdin` is the script's
        standard input. With `keep_background`, its background processes stay alive, as a service's must.
        `port_forward` forwards a port to the host while the script runs.
        """
        seconds = seconds or self._spec.limits.run_seconds
        relay = None
        if port_forward:
            relay = (read_resource("sandbox/inside/relay.py").decode(), port_forward.port)
        request = {
            "do": "run",
            "script": script,
            "variables": {**VARIABLES, **(variables or {})},
            "seconds": seconds,
            "heartbeat": heartbeat,
            "limits": {**self._spec.limits.model_dump(), "own_user": self._backend.own_user},
            "input_bytes": len(stdin),
            "spare": keep_background,
            "relay": relay,
        }
        reply = self._request(request, [stdin], seconds, port_forward)
        return CommandResult(reply["status"], reply["stopped"], reply["output"], reply["seconds"], reply["silence"])

    def collect(self, folder: str, suffix: str = "", skip: Sequence[str] = ()) -> CollectedFiles | None:
        """Return what commands have written, read and removed below a folder since the last call of `lay`.

        Written and read files are reported only if their names end with `suffix`, and folders whose names are in `skip`
        are not entered. Return None if the written files are too large to fetch.
        """
        reply = self._request(
            {"do": "collect", "folder": folder, "suffix": suffix, "skip": skip, "max_bytes": _MAX_COLLECTED_BYTES}
        )
        if reply.get("overflow"):
            return None
        written = {path: file for path, file in reply["files"].items() if is_safe(path)}
        return CollectedFiles(written, reply["read"], reply["gone"])

    def _request(
        self,
        request: Mapping[str, object],
        body: Iterable[bytes] = (),
        seconds: float = 0,
        forward: PortForward | None = None,
    ) -> dict[str, Any]:
        """Send the supervisor a request that may take `seconds`, and return its reply, with a tree under `files`."""
        deadline = threading.Timer(seconds + _GRACE_SECONDS, self.close)
        deadline.daemon = True
        deadline.start()
        try:
            self._supervisor.send(json.dumps(request).encode() + b"\n")
            for data in body:
                self._supervisor.send(data)
            if forward:
                PortForwarder(forward, self._supervisor).run()
            return self._read_reply()
        finally:
            deadline.cancel()

    def _read_reply(self) -> dict[str, Any]:
        reply: dict[str, Any] = json.loads(self._supervisor.read_line())
        files = {}
        for path, mode, size in reply["files"]:
            files[path] = File.of(self._supervisor.read_bytes(size), git_mode(mode))
        reply["files"] = files
        return reply


def _encode_files(tree: Tree) -> Iterator[bytes]:
    """Yield a tree, in batches, as the supervisor reads it: a JSON line before each file, and a blank line to end."""
    batch = bytearray()
    for path, file in in_writing_order(tree):
        data = file.read()
        batch += json.dumps([path, file.mode, len(data)]).encode() + b"\n" + data
        if len(batch) > _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch) + b"\n"
