"""Running a task's steps as a user who is not root, under the task's limits."""

import ctypes
import os
import pwd
import select
import signal
import subprocess
import time
from contextlib import suppress
from typing import Any, Dict, NamedTuple, Optional, Sequence

from taskmine.formats.carried import files
from taskmine.sandbox.inside import supervisor

TASK = "/task"
REPO = TASK + "/repo"
_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38

Step = Dict[str, Any]


class Done(NamedTuple):
    status: Optional[int]  # none: a limit stopped it
    stopped: Optional[str]
    output: str  # its end
    seconds: float


class Worker:
    def __init__(self, user: str, job: Dict[str, Any]) -> None:
        self._user, self._job, self._limits = pwd.getpwnam(user), job, job["limits"]
        self._prctl = ctypes.CDLL(None).prctl
        self._prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # a container's first process may bury no orphans
        os.umask(0o022)

    def become(self) -> None:
        os.setgroups([])
        os.setgid(self._user.pw_gid)
        os.setuid(self._user.pw_uid)
        self._prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)

    def _end_all(self) -> None:
        """Only the user's own processes can be signalled by the user, wherever they have hidden."""
        if not os.fork():
            try:
                self.become()
                os.kill(-1, signal.SIGKILL)
            finally:
                os._exit(0)
        with suppress(ChildProcessError):
            while True:
                os.wait()

    def clear(self) -> None:
        """Undo all that earlier steps did."""
        files.remove(TASK)
        for entry in [entry for folder in supervisor.SCRATCH for entry in os.scandir(os.fsdecode(folder))]:
            if entry.stat(follow_symlinks=False).st_uid == self._user.pw_uid:
                files.remove(entry.path)

    def lay(self, tree: files.Tree) -> None:
        """Write files below /task. The user does it, so a link that a step left can reach nothing of root's."""
        os.makedirs(TASK, exist_ok=True)
        os.chown(TASK, self._user.pw_uid, self._user.pw_gid)
        os.setegid(self._user.pw_gid)
        os.seteuid(self._user.pw_uid)
        try:
            os.makedirs(self._job["variables"]["HOME"], exist_ok=True)
            files.write_folder(tree, TASK, self._job["mtime"])
        finally:
            os.seteuid(0)
            os.setegid(0)

    def build(self, tree: files.Tree, steps: Sequence[Step]) -> Optional[Done]:
        """Lay a tree and install its projects. Gives the step that failed, if one did."""
        self.clear()
        self.lay(files.under("repo", tree))
        for step in steps:
            self.lay(files.unpack(step["files"]))
            done = self.run(step, self._limits["run_seconds"])
            if done.status != 0:
                return done
            files.remove(TASK + "/io")
        return None

    def run(self, step: Step, seconds: float, heartbeat: str = "") -> Done:
        """`heartbeat` is a file that, once it exists, must grow within the time that one test may take."""
        output, sink = os.pipe()
        child = subprocess.Popen(
            ["/bin/sh", "-c", step["script"]],
            env={**self._job["variables"], **step["variables"]},
            cwd=TASK,
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
            preexec_fn=self.become,
        )
        tail, progress, status, stopped = b"", -1, None, None
        started = progressed = time.monotonic()
        while status is None and not stopped:
            if select.select([output], [], [], supervisor.POLL_SECONDS)[0]:
                tail = (tail + os.read(output, 1 << 20))[-supervisor.OUTPUT_BYTES :]
            status, now = supervisor.reap(child.pid), time.monotonic()
            size = os.path.getsize(heartbeat) if os.path.isfile(heartbeat) else -1
            if size != progress or size < 0:
                progress, progressed = size, now
            if status is None:
                stalled = now - progressed > self._limits["test_seconds"]
                stopped = (
                    "time" if now - started > seconds else "stall" if stalled else supervisor.exceeded(self._limits)
                )
        child.returncode = 0  # keeps Popen from waiting for it
        self._end_all()
        os.close(sink)
        tail += os.read(output, 1 << 20)
        os.close(output)
        return Done(status, stopped, tail.decode("utf-8", "replace"), time.monotonic() - started)
