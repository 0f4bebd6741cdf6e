"""Running one shell script under limits on time, memory, processes and output.

Two programs run their commands through this module: the first process of every sandbox (`supervisor.py`), and the
grading script that is shipped with an exported task.
"""

import os
import resource
import select
import subprocess
import time
from typing import Callable, List, Mapping, NamedTuple, Optional

from taskmine.sandbox.inside.processes import exceeded_limit, reap_children

_KEPT_OUTPUT_BYTES = 1 << 16  # This much is kept from each end of a long output.
_READ_BYTES = 1 << 20
_WRITE_BYTES = 1 << 16
_POLL_SECONDS = 0.1


class CommandLimits(NamedTuple):
    """The limits at which a command is stopped."""

    seconds: float
    memory_mb: int
    processes: int
    heartbeat_file: str  # Once this file exists, it must grow within every `heartbeat_seconds`. Empty for no file.
    heartbeat_seconds: float


class FinishedCommand(NamedTuple):
    """How a command ended, and what it printed."""

    status: Optional[int]  # None if a limit stopped the command.
    stopped: Optional[str]  # The limit that stopped it: "time", "stall", "memory" or "processes".
    output: str  # Both streams together. Of a long output only the two ends are kept.
    seconds: float
    silence: float  # The longest time for which the heartbeat file did not grow.


def text_to_bytes(text: str) -> bytes:
    """Encode a path or a script as UTF-8, whatever the locale.

    A file name that was not valid UTF-8 gets its original bytes back.
    """
    return text.encode("utf-8", "surrogateescape")


class _Heartbeat:
    """A timer that measures how long a file has gone without growing, to detect a stuck command."""

    def __init__(self, path: str, now: float) -> None:
        self._path = path
        self._size: Optional[int] = None
        self._last_growth = now
        self.longest_silence = 0.0

    def silence(self, now: float) -> float:
        """Return the number of seconds since the watched file last changed size, or 0 if the file is missing.

        Each call also updates `longest_silence`, the longest such time so far.
        """
        size = os.path.getsize(self._path) if os.path.isfile(self._path) else None
        self.longest_silence = max(self.longest_silence, now - self._last_growth)
        if size is None or size != self._size:
            self._size = size
            self._last_growth = now
        return now - self._last_growth


class LimitedCommand:
    """A running shell script that is watched for limits on time, memory and processes.

    Creating the object starts the script, in a new Unix session. Call `wait`, then kill any processes that are left,
    then call `finish`. The killing is the caller's job, because only the caller knows which processes may be signalled.
    """

    def __init__(
        self,
        script: str,
        variables: Mapping[str, str],
        folder: str,
        limits: CommandLimits,
        prepare_child: Callable[[], None],
        given: bytes = b"",
    ) -> None:
        """Start `script` in `folder`, with `variables` as its whole environment and `given` as its standard input.

        `prepare_child` is called in the new process just before the script starts.
        """

        def prepare() -> None:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            prepare_child()

        self._output, child_output = os.pipe()
        # The reading end stays open here too, so that writing to a command that has closed its input cannot fail.
        self._child_input, input_writer = os.pipe()
        os.set_blocking(input_writer, False)
        self._child = subprocess.Popen(
            ["/bin/sh", "-c", text_to_bytes(script)],
            env={text_to_bytes(name): text_to_bytes(value) for name, value in variables.items()},
            cwd=folder,
            stdin=self._child_input,
            stdout=child_output,
            stderr=child_output,
            start_new_session=True,
            preexec_fn=prepare,
        )
        os.close(child_output)
        self._limits = limits
        self._unsent = memoryview(given)
        self._to_read: List[int] = [self._output]
        self._to_write: List[int] = [input_writer]
        self._head = b""
        self._tail = b""
        self._started = time.monotonic()
        self._heartbeat = _Heartbeat(limits.heartbeat_file, self._started)
        self._status: Optional[int] = None
        self._stopped: Optional[str] = None

    def wait(
        self,
        on_readable: Optional[Mapping[int, Callable[[], object]]] = None,
        stop_asked: Callable[[], bool] = lambda: False,
    ) -> Optional[str]:
        """Wait until the script ends or hits a limit. Meanwhile, write its input and read its output.

        Return None if the script ended by itself. Otherwise leave the script running, and return the limit's name:
        "time", "memory", "processes", or "stall" if `limits.heartbeat_file` stopped growing.

        `on_readable` maps extra file descriptors to functions. Each function is called when its descriptor can be read.
        `stop_asked` is called at intervals, and a true answer counts as hitting the "time" limit.
        """
        last_check = self._started
        while self._status is None and not self._stopped:
            self._move_data(on_readable or {})
            self._status = reap_children(self._child.pid)
            now = time.monotonic()
            if self._status is None and now - last_check >= _POLL_SECONDS:
                last_check = now
                self._stopped = self._limit_hit(now, stop_asked())
        self._child.returncode = 0  # We reap the child ourselves, and Popen must not wait for it too.
        return self._stopped

    def finish(self, keep_output_open: bool = False) -> FinishedCommand:
        """Read the script's remaining output, close its pipes, and return its exit status and output.

        Pass `keep_output_open` if the script started a background service, which may still write its log to the output
        pipe.
        """
        if select.select([self._output], [], [], 0)[0]:
            self._read_output()
        for descriptor in [self._child_input] + self._to_write:
            os.close(descriptor)
        if not keep_output_open:
            os.close(self._output)
        return FinishedCommand(
            status=self._status,
            stopped=self._stopped,
            output=(self._head + self._tail).decode("utf-8", "replace"),
            seconds=time.monotonic() - self._started,
            silence=self._heartbeat.longest_silence,
        )

    def _move_data(self, on_readable: Mapping[int, Callable[[], object]]) -> None:
        """Write the script's input and read its output, waiting at most `_POLL_SECONDS` for a pipe to be ready.

        `on_readable` maps extra file descriptors to functions. Each function is called if its descriptor can be read.
        """
        readable, writable, _ = select.select(self._to_read + list(on_readable), self._to_write, [], _POLL_SECONDS)
        if writable:
            self._write_input()
        for descriptor in readable:
            if descriptor == self._output:
                self._read_output()
            else:
                on_readable[descriptor]()

    def _write_input(self) -> None:
        sent = os.write(self._to_write[0], self._unsent[:_WRITE_BYTES])
        self._unsent = self._unsent[sent:]
        if not self._unsent:
            os.close(self._to_write.pop())

    def _read_output(self) -> None:
        chunk = os.read(self._output, _READ_BYTES)
        if not chunk:
            self._to_read.clear()
        room = _KEPT_OUTPUT_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-_KEPT_OUTPUT_BYTES:]

    def _limit_hit(self, now: float, stop_asked: bool) -> Optional[str]:
        """Return the limit that the command has exceeded ("time", "stall", "memory" or "processes"), or None.

        "stall" means that `limits.heartbeat_file` has stopped growing. A true `stop_asked` counts as exceeding "time".
        """
        silence = self._heartbeat.silence(now)
        if stop_asked or now - self._started > self._limits.seconds:
            return "time"
        if silence > self._limits.heartbeat_seconds:
            return "stall"
        return exceeded_limit(self._limits.processes, self._limits.memory_mb)
