"""Running one shell script under limits on time, memory, processes and output.

A sandbox's supervisor and the verifier of an exported task both run their commands through this module.
"""

import os
import resource
import select
import subprocess
import time
from typing import Callable, List, Mapping, NamedTuple, Optional

from taskmine.sandbox.inside.processes import exceeded_limit, reap_children

_KEPT_OUTPUT_BYTES = 1 << 16  # from each end of the output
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
    """Encode a path or a script as UTF-8 whatever the locale, restoring any bytes that were not valid UTF-8."""
    return text.encode("utf-8", "surrogateescape")


class _Heartbeat:
    """Measures how long a file, such as a test report, has gone without growing."""

    def __init__(self, path: str, now: float) -> None:
        self._path = path
        self._size: Optional[int] = None
        self._last_growth = now
        self.longest_silence = 0.0

    def silence(self, now: float) -> float:
        """Look at the file and return the seconds since its size changed. A missing file is never silent."""
        size = os.path.getsize(self._path) if os.path.isfile(self._path) else None
        self.longest_silence = max(self.longest_silence, now - self._last_growth)
        if size is None or size != self._size:
            self._size = size
            self._last_growth = now
        return now - self._last_growth


class LimitedCommand:
    """A shell script that starts at once, in a session of its own, and is watched for its limits.

    Call `wait`, then kill the processes that are left, then call `finish`. The killing is the caller's job, because
    only the caller knows which processes may be signalled.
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
        """Start the script in `folder`, with `given` as its input. `prepare_child` runs in the new process first."""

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
        """Wait until the script ends or hits a limit, and return the name of that limit, or None if it ended itself.

        `on_readable` maps further file descriptors to what is called when each can be read. If `stop_asked` returns
        true, that counts as the time limit.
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
        """Read the last output, close the pipes and return the result.

        `keep_output_open` is for a script that started a service, which may still write its log to that pipe.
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
        """Wait at most one polling interval for a descriptor to be ready, and serve those that are."""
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
        """Return the name of a limit that the command has passed, or None if it may go on."""
        silence = self._heartbeat.silence(now)
        if stop_asked or now - self._started > self._limits.seconds:
            return "time"
        if silence > self._limits.heartbeat_seconds:
            return "stall"
        return exceeded_limit(self._limits.processes, self._limits.memory_mb)
