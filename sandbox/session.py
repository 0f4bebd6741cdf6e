"""Controlling one running sandbox from the host: putting files in, running commands, and taking files out.

The same code serves Docker, bubblewrap and clusters. It works by sending requests to the sandbox's first process,
`inside/supervisor.py`.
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

# These are the reasons for which a command can be stopped. `stall` means that the file named by the `heartbeat`
# argument of `Session.run` stopped growing.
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
    """What commands did to the files in one folder of a sandbox.

    `written` holds the new and changed files, with their content. `read` lists the host's files that were read but not
    changed. `gone` lists the host's files that were removed.
    """

    written: dict[str, File]
    read: list[str]
    gone: list[str]


class Session:
    """One running sandbox, which ends when the session is closed or its `with` block is left.

    The paths that `lay` and `collect` use are relative to the sandbox's /task folder. Once the sandbox has ended, every
    method but `close` raises MachineryError.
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
        """Make the sandbox's /task folder hold exactly the files in `tree`, and empty its temporary folders.

        Whatever earlier commands wrote is discarded. Only the files that differ from those already there are sent.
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
        """Run a shell script in the sandbox's /task folder until it ends or hits a limit, and return the result.

        `variables` are extra environment variables. `seconds` replaces the sandbox's usual time limit. `port_forward`
        lets the script reach one Unix socket on the host.

        `heartbeat` detects a stuck script. For example, `("/task/log", 60)` stops the script if /task/log exists but
        has not grown for 60 seconds.

        The script's leftover processes are killed. Pass `keep_background` to keep them, as for a database server. They
        are still killed if the script hit a limit.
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
        """Fetch the files that commands wrote below `folder`, and list the files that commands read or removed there.

        Only activity since the last call of `lay` counts. Return None if the written files are too large to fetch.
        Written files with unsafe paths, such as `.git/config`, are left out.

        Written and read files must have names that end with `suffix`. Subfolders named in `skip` are not searched, so
        the host's files in those subfolders are listed as removed.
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
        """Send `request` and then `body` to the sandbox, and return the reply.

        `reply["files"]` maps paths to the files that the sandbox sent back. If `forward` is given, its port is
        forwarded to the host until the reply comes.

        `seconds` is the command's time limit. A sandbox that has not replied `_GRACE_SECONDS` after that limit is
        ended.
        """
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
    """Yield the bytes that send the files of `tree` to a sandbox, in chunks.

    Each file is a JSON line `[path, mode, size]` followed by its content. A blank line marks the end.
    """
    batch = bytearray()
    for path, file in in_writing_order(tree):
        data = file.read()
        batch += json.dumps([path, file.mode, len(data)]).encode() + b"\n" + data
        if len(batch) > _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch) + b"\n"
