"""Running a task's build and test steps in an exported image, as an ordinary user and under the task's limits."""

import ctypes
import os
import pwd
import signal
from contextlib import suppress
from typing import Any, Dict, Mapping, Optional

from taskmine.formats.carried.files import LoadedFile, remove_path, unpack, write_files
from taskmine.sandbox.inside.limited_command import CommandLimits, FinishedCommand, LimitedCommand
from taskmine.sandbox.inside.task_files import SCRATCH_FOLDERS, TASK

REPO = TASK + "/repo"
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38


class StepRunner:
    """Does for an exported task what a sandbox does for taskmine: it writes trees below /task and runs steps on them.

    This process stays root, and the steps run as `user`. `job` is what the exporter wrote: the variables, the limits,
    the files' time and the build steps. A step is a dictionary of a `script`, its `variables` and its packed `files`.
    """

    def __init__(self, user: str, job: Dict[str, Any]) -> None:
        self._user = pwd.getpwnam(user)
        self._job = job
        self._prctl = ctypes.CDLL(None).prctl
        # We adopt and reap the steps' orphans, since a container's first process may never do so.
        self._prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        os.umask(0o022)

    def drop_privileges(self) -> None:
        """Make the current process the user's for good. Call it only in a child process."""
        os.setgroups([])
        os.setgid(self._user.pw_gid)
        os.setuid(self._user.pw_uid)
        self._prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)

    def clear(self) -> None:
        """Remove /task, and all that earlier steps left in the scratch folders."""
        remove_path(TASK)
        for folder in SCRATCH_FOLDERS:
            for entry in list(os.scandir(folder)):
                if entry.stat(follow_symlinks=False).st_uid == self._user.pw_uid:
                    remove_path(entry.path)

    def write(self, tree: Mapping[str, LoadedFile]) -> None:
        """Write files below /task. The user writes them, so a link that a step left can reach nothing of root's."""
        os.makedirs(TASK, exist_ok=True)
        os.chown(TASK, self._user.pw_uid, self._user.pw_gid)
        os.setegid(self._user.pw_gid)
        os.seteuid(self._user.pw_uid)
        try:
            os.makedirs(self._job["variables"]["HOME"], exist_ok=True)
            write_files(tree, TASK, self._job["mtime"])
        finally:
            os.seteuid(0)
            os.setegid(0)

    def build(self, tree: Mapping[str, LoadedFile]) -> Optional[FinishedCommand]:
        """Write a tree to a clean /task/repo and run the build steps. Return the step that failed, or None."""
        self.clear()
        self.write({"repo/" + path: file for path, file in tree.items()})
        for step in self._job["builds"]:
            self.write(unpack(step["files"]))
            done = self.run(step, self._job["limits"]["run_seconds"])
            if done.status != 0:
                return done
            remove_path(TASK + "/io")
        return None

    def run(self, step: Dict[str, Any], seconds: float, heartbeat_file: str = "") -> FinishedCommand:
        """Run a step's script to its end or to a limit, and then kill every process that it left.

        Once `heartbeat_file` exists, it must keep growing within the time that one test may take.
        """
        limits = self._job["limits"]
        command = LimitedCommand(
            step["script"],
            {**self._job["variables"], **step["variables"]},
            TASK,
            CommandLimits(seconds, limits["memory_mb"], limits["processes"], heartbeat_file, limits["test_seconds"]),
            self.drop_privileges,
        )
        command.wait()
        self._kill_user_processes()
        return command.finish()

    def _kill_user_processes(self) -> None:
        """Kill and reap all of the user's processes, wherever they have hidden.

        A child that has become the user signals every process, which reaches the user's own and no others.
        """
        if os.fork() == 0:
            try:
                self.drop_privileges()
                os.kill(-1, signal.SIGKILL)
            finally:
                os._exit(0)
        with suppress(ChildProcessError):
            while True:
                os.wait()
