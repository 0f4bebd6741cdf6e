"""The supervisor: process 1 of every sandbox, which writes files, runs commands and returns files for the host.

The host's requests come on standard input, and the replies go to standard output. Each is a JSON line, followed by the
bytes of any files that it lists. When the host goes away, standard input closes and this process ends, which makes the
kernel end every other process in the sandbox.
"""

import ctypes
import json
import os
import resource
import signal
import sys
from contextlib import suppress
from typing import Any, BinaryIO, Callable, Dict, Iterator, Sequence, Set

from taskmine.sandbox.inside.limited_command import CommandLimits, LimitedCommand
from taskmine.sandbox.inside.processes import other_processes, parent_of
from taskmine.sandbox.inside.task_files import TASK, TaskFiles, TransferredFile

_PR_SET_DUMPABLE = 4
_SERVICE_GENERATIONS = 8  # How many levels of a service's descendants are looked for.

_Request = Dict[str, Any]


class Supervisor:
    """The server inside a sandbox that writes files, runs commands and returns files when the host asks.

    It reads from `requests`, writes to `replies`, and handles one request at a time. The client is the host's
    `Session`.
    """

    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self._requests = requests
        self._replies = replies
        self._files = TaskFiles()
        self._services: Set[int] = set()  # The processes that may outlive the command that started them.
        self._child_ended = _pipe_that_signals_ended_children()

    def serve(self) -> None:
        """Handle requests until the host closes the connection."""
        handlers = {"sweep": self._sweep, "write": self._write, "collect": self._collect, "run": self._run}
        for line in iter(self._requests.readline, b""):
            request = json.loads(line)
            handlers[request["do"]](request)

    def _reply(self, fields: Dict[str, Any], files: Sequence[TransferredFile] = ()) -> None:
        header = dict(fields, files=[(file.path, file.mode, len(file.data)) for file in files])
        self._replies.write(json.dumps(header).encode() + b"\n")
        self._replies.writelines(file.data for file in files)
        self._replies.flush()

    def _sweep(self, request: _Request) -> None:
        """Delete every file that commands created or changed, and also each file in `request["drop"]`.

        The reply lists the files that the host sent earlier and that no longer exist.
        """
        self._reply({"gone": self._files.sweep(request["drop"])})

    def _write(self, request: _Request) -> None:
        """Read the files that the host sends after this request, write them below /task, and send an empty reply."""
        self._files.write(self._receive_files(), request["mtime"])
        self._reply({})

    def _receive_files(self) -> Iterator[TransferredFile]:
        """Yield the files that the host sends, until it sends an empty line.

        Each file arrives as a JSON line `[path, mode, size]` followed by `size` bytes.
        """
        for line in iter(self._requests.readline, b"\n"):
            path, mode, size = json.loads(line)
            yield TransferredFile(path, mode, self._requests.read(size))

    def _collect(self, request: _Request) -> None:
        """Send the host the files that commands wrote below `request["folder"]`.

        The reply also lists the paths that commands read or removed there. If the written files total more than
        `request["max_bytes"]`, the reply is just an `overflow` flag.
        """
        activity = self._files.collect(request["folder"], request["suffix"], request["skip"], request["max_bytes"])
        if activity is None:
            self._reply({"overflow": True})
        else:
            self._reply({"read": activity.read, "gone": activity.gone}, activity.written)

    def _run(self, request: _Request) -> None:
        """Run the request's script until it ends or hits a limit, kill its leftover processes, and send the result.

        If `request["spare"]` is true and no limit was hit, the leftover processes are not killed. They are recorded as
        services, which later commands leave running too.
        """
        given = self._requests.read(request["input_bytes"])
        relay = self._load_relay(*request["relay"]) if request["relay"] else None
        command = _start_command(request, given)
        on_readable: Dict[int, Callable[[], object]] = {self._child_ended: lambda: os.read(self._child_ended, 1 << 16)}
        if relay:
            relay.start()
            stopped = command.wait(on_readable, lambda: relay.stop_asked)
        else:
            # The host sends nothing while a command runs, so a readable input means that the host has gone.
            on_readable[self._requests.fileno()] = lambda: os._exit(1)
            stopped = command.wait(on_readable)
        if request["spare"] and not stopped:
            self._services.update(other_processes())
        if self._services and other_processes():
            self._kill_all_but_services()
        else:
            _kill_all()
        if relay:
            relay.finish()
        self._reply(command.finish(keep_output_open=request["spare"])._asdict())

    def _load_relay(self, source: str, port: int) -> Any:
        """Return a `Relay` that forwards `port` to the host. `source` is the text of relay.py, and is executed here."""
        namespace: Dict[str, Any] = {}
        exec(source, namespace)
        return namespace["Relay"](port, self._requests, self._replies)

    def _kill_all_but_services(self) -> None:
        """Kill every other process in the sandbox, except those in `self._services` and their descendants.

        `self._services` holds the ids of background processes, such as a database server. This call adds the
        descendants to that set, and drops the processes that have ended.
        """
        os.kill(-1, signal.SIGSTOP)  # All are stopped first, so that none can escape by forking.
        parents = {pid: parent_of(pid) for pid in other_processes()}
        self._services.intersection_update(parents)
        for _ in range(_SERVICE_GENERATIONS):
            self._services.update([pid for pid, parent in parents.items() if parent in self._services])
        for pid in parents:
            # A process that had already ended vanishes as soon as its parent is continued and reaps it.
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT if pid in self._services else signal.SIGKILL)


def _start_command(request: _Request, given: bytes) -> LimitedCommand:
    limits = request["limits"]
    heartbeat_file, heartbeat_seconds = request["heartbeat"]

    def prepare_child() -> None:
        if limits["own_user"]:
            _set_process_ceiling(limits["processes"])

    return LimitedCommand(
        request["script"],
        request["variables"],
        TASK if os.access(TASK, os.X_OK) else "/",
        CommandLimits(request["seconds"], limits["memory_mb"], limits["processes"], heartbeat_file, heartbeat_seconds),
        prepare_child,
        given,
    )


def _set_process_ceiling(polled_limit: int) -> None:
    """Set the kernel's limit on this user's processes to four times `polled_limit`, unless it is already lower.

    `polled_limit` is the number of processes that taskmine itself allows. The kernel's limit must be higher because the
    kernel counts threads too. The kernel's limit has no effect on root.
    """
    ceiling = polled_limit * 4
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NPROC)
    if hard_limit == resource.RLIM_INFINITY or ceiling < hard_limit:
        resource.setrlimit(resource.RLIMIT_NPROC, (ceiling, ceiling))


def _kill_all() -> None:
    """Kill and reap every other process in the sandbox."""
    with suppress(ProcessLookupError, ChildProcessError):
        while True:
            os.kill(-1, signal.SIGKILL)
            os.wait()


def _pipe_that_signals_ended_children() -> int:
    """Return a file descriptor that becomes readable when a child process ends, so that no polling is needed.

    This installs a SIGCHLD handler and calls `signal.set_wakeup_fd`. Both affect the whole process.
    """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return reader


def main() -> None:
    """Serve the host's requests on standard input and output, and exit when the input closes.

    This refuses to run unless it is process 1, as it is inside a sandbox.
    """
    if os.getpid() != 1:  # Killing all other processes would reach outside the sandbox.
        sys.exit("the supervisor must be process 1")
    # Commands run as our own user. This keeps them from opening our pipes through /proc.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    # Process 1 only receives the signals that it handles, and Python's handler for this one would end it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)
    Supervisor(sys.stdin.buffer, sys.stdout.buffer).serve()
    os._exit(0)
