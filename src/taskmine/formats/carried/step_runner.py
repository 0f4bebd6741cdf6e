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
    """Runs a task's build and test steps in /task, inside an exported Docker image.

    This class stands in for taskmine's sandbox. The Python process stays root, and the steps run as `user`.

    `job` comes from the export, and has four keys that matter here: "variables" (the environment), "limits" (on
    resources), "mtime" (for written files) and "builds" (the build steps). A step is a dict with the keys "script",
    "variables" and "files".
    """

    def __init__(self, user: str, job: Dict[str, Any]) -> None:
        self._user = pwd.getpwnam(user)
        self._job = job
        self._prctl = ctypes.CDLL(None).prctl
        # We adopt and reap the steps' orphans, since a container's first process may never do so.
        self._prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        os.umask(0o022)

    def drop_privileges(self) -> None:
        """Switch the current process from root to the ordinary user who runs the steps, with no way back.

        Call this only in a child process.
        """
        os.setgroups([])
        os.setgid(self._user.pw_gid)
        os.setuid(self._user.pw_uid)
        self._prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)

    def clear(self) -> None:
        """Remove /task, and everything in the temporary folders that belongs to the user who runs the steps."""
        remove_path(TASK)
        for folder in SCRATCH_FOLDERS:
            for entry in list(os.scandir(folder)):
                if entry.stat(follow_symlinks=False).st_uid == self._user.pw_uid:
                    remove_path(entry.path)

    def write(self, tree: Mapping[str, LoadedFile]) -> None:
        """Write the files of `tree` below /task, and create the home folder of the user who runs the steps.

        That user does the writing instead of root, because an earlier step may have left a symbolic link to root's
        files.
        """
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
        """Clear /task, write the files of `tree` to /task/repo, and run the project's build steps in order.

        Return the result of the first step that fails, or None if all succeed.
        """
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
        """Run a step's script under the task's limits, kill any leftover processes, and return the script's result.

        `seconds` is the script's time limit. `heartbeat_file` is a file that grows as tests run. If that file exists
        but stops growing for longer than the time limit for one test, the script is stopped as hung.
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
        """Kill and reap every process of the user who runs the steps, including any that have detached themselves.

        A forked child switches to that user and sends SIGKILL to all processes. The kernel delivers the signal only to
        that user's processes.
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
