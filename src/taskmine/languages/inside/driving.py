"""Starting a test runner as a subprocess, and reading the JSON events that it writes, one per line, as it runs."""

import json
import os
import re
import select
import subprocess
import sys
from typing import Any, Dict, Iterator, List, Optional

EVENTS = "/tmp/taskmine-events"
_KEPT_BYTES = 1 << 14
_TICK_SECONDS = 0.2
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def without_colour(text: str) -> str:
    """Return text without the escape codes that colour a terminal."""
    return _COLOUR.sub("", text)


class RunnerProcess:
    """Starts a test runner as a subprocess in `folder`, and reads the events that it reports as lines of JSON.

    The runner writes its events to the named pipe `EVENTS`, or to its standard output if `on_stdout` is true.
    """

    def __init__(self, command: List[str], folder: str, on_stdout: bool = False) -> None:
        if not os.path.exists(EVENTS):
            os.mkfifo(EVENTS)
        self._events = os.open(EVENTS, os.O_RDWR)  # Opened for writing too, so that a read never hits end of file.
        self._console, sink = os.pipe()
        # Start it through a shell, so that a missing program gives a message and not an exception.
        shell = ["/bin/sh", "-c", 'exec "$@"', "sh"] + command
        self._child = subprocess.Popen(shell, cwd=folder, stdout=self._events if on_stdout else sink, stderr=sink)
        os.close(sink)
        self._tail = b""

    @property
    def output(self) -> str:
        """Return the last 16 KiB or so of the test runner's ordinary output, without JSON events or colour codes."""
        return without_colour(self._tail.decode("utf-8", "replace"))

    def events(self) -> Iterator[Optional[Dict[str, Any]]]:
        """Yield each JSON event that the test runner reports, until the runner exits.

        Yield None after a short silence, or for a line that is not an event. When the runner exits, print the end of
        its ordinary output.
        """
        sources = [self._events, self._console]
        pending = b""
        while True:
            ended = self._child.poll() is not None
            # A runner that has closed its output is about to end, so look again soon.
            wait = _TICK_SECONDS if self._console in sources else 0.005
            ready = select.select(sources, [], [], 0 if ended else wait)[0]
            if self._console in ready:
                chunk = os.read(self._console, 1 << 20)
                self._tail = (self._tail + chunk)[-_KEPT_BYTES:]
                if not chunk:
                    sources.remove(self._console)
            if self._events in ready:
                *lines, pending = (pending + os.read(self._events, 1 << 20)).split(b"\n")
                yield from map(self._parse, lines)
            elif ended:
                break
            elif not ready:
                yield None
        os.close(self._events)
        os.close(self._console)
        sys.stdout.buffer.write(self.output.encode("utf-8"))
        sys.stdout.flush()

    def _parse(self, line: bytes) -> Optional[Dict[str, Any]]:
        """Parse one line from the test runner as a JSON object, and return it.

        If the line is not a JSON object, append it to the runner's saved output and return None.
        """
        try:
            return dict(json.loads(line.decode("utf-8", "replace")))
        except (ValueError, TypeError):
            self._tail += line + b"\n"
            return None
