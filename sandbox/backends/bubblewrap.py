"""The back end that makes sandboxes with bubblewrap, a tool that isolates processes in Linux namespaces.

A sandbox can read the host's system folders, one Python, and the cached packages that it is given. The host's other
files are hidden.
"""

import os
import platform
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from uv import find_uv_bin

from taskmine.core import cache
from taskmine.core.atomic import write_file
from taskmine.core.errors import MachineryError, one_line
from taskmine.sandbox.backends.bubblewrap_mounts import system_mounts
from taskmine.sandbox.backends.interpreters import installed_interpreters
from taskmine.sandbox.backends.supervisor_command import supervisor_command
from taskmine.sandbox.contract import Runtime, SandboxSpec
from taskmine.sandbox.paths import NOBODY, SCRATCH, TASK

_UV_PATH = "/opt/uv"
# A sandbox that installs packages gets these files from the host, so that it can resolve the registries' host names.
_NAME_SERVICE_FILES = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf")
# These stand in for the host's files in /etc, which would show its users and machines.
_ETC_FILES = {
    "passwd": f"root:x:0:0::/root:/bin/sh\nnobody:x:{NOBODY}:{NOBODY}::/nonexistent:/bin/sh\n",
    "group": f"root:x:0:\nnogroup:x:{NOBODY}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
}
_ISOLATION_OPTIONS = (
    *("--unshare-user", "--unshare-ipc", "--unshare-pid", "--unshare-uts", "--unshare-cgroup-try", "--as-pid-1"),
    *("--uid", str(NOBODY), "--gid", str(NOBODY), "--hostname", "sandbox"),
    *("--cap-drop", "ALL", "--new-session", "--proc", "/proc", "--dev", "/dev"),
)


def explain_refusal(error: str, apparmor: Path = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")) -> str:
    """Return a message that says why bubblewrap could not start a sandbox, and what to do about it.

    `error` is bubblewrap's error output. `apparmor` is the file that holds `1` if AppArmor forbids user namespaces.
    """
    if "Unknown option" in error:
        advice = "install bubblewrap 0.7 or later"
    elif apparmor.exists() and apparmor.read_text().strip() == "1":
        advice = (
            "AppArmor forbids user namespaces here, so run "
            "`sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` or use Docker"
        )
    else:
        advice = (
            "it needs user namespaces, so run `sudo sysctl -w user.max_user_namespaces=15000` (on older Debian, "
            "`kernel.unprivileged_userns_clone=1`; inside a container, start it with --privileged) or use Docker"
        )
    return f"bubblewrap cannot start a sandbox ({one_line(error)}); {advice}."


def _kernel_version() -> tuple[int, ...]:
    """Return the kernel's major and minor version: `6.1.0-13-amd64` gives `(6, 1)`."""
    numbers = platform.release().split("-")[0].split(".")
    return tuple(int(number) for number in numbers[:2])


class BubblewrapChannel:
    """The connection to one bubblewrap sandbox, which is started by running `command`.

    A single socket serves as both the standard input and the standard output of the sandbox's first process.
    """

    def __init__(self, command: list[str]) -> None:
        # Unlike a pipe, a socket can be shut down to wake a thread that is reading from it.
        self._socket, child_socket = socket.socketpair()
        self._error_file = tempfile.TemporaryFile()  # noqa: SIM115
        with child_socket:
            self._process = subprocess.Popen(
                command,
                stdin=child_socket.fileno(),
                stdout=child_socket.fileno(),
                stderr=self._error_file,
                env={},
                start_new_session=True,
            )

    def send(self, data: bytes) -> None:
        """Write all of `data` to the sandbox's standard input. Raises OSError if the sandbox is gone."""
        self._socket.sendall(data)

    def receive(self) -> bytes:
        """Wait for the next bytes on the sandbox's standard output, and return them, or b"" if the sandbox is gone."""
        return self._socket.recv(1 << 20)

    def close(self) -> str:
        """End the sandbox, and return the beginning of what it wrote to standard error."""
        with self._socket, self._error_file:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            # The supervisor ends when its input does. Killing bubblewrap first would leave it an orphan.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            self._process.kill()
            self._process.wait()
            return os.pread(self._error_file.fileno(), 1 << 16, 0).decode(errors="replace")


class Bubblewrap:
    """The back end that makes sandboxes with bubblewrap (`bwrap`), using the Pythons installed on this machine.

    Each volume (a named store of packages that sandboxes mount) is a folder in taskmine's cache.
    """

    name = "bubblewrap"

    def __init__(self, private: Iterable[Path] = ()) -> None:
        """Check that bubblewrap can start a sandbox on this machine, and raise MachineryError if it cannot.

        `private` lists host folders to hide from every sandbox, in addition to the home folder, taskmine's cache and
        taskmine's virtual environment.

        Stand-ins for /etc/passwd, /etc/group and /etc/hosts are written into the cache.
        """
        if sys.platform != "linux":
            raise MachineryError("bubblewrap needs Linux; start Docker.")
        program = shutil.which("bwrap")
        if not program:
            raise MachineryError("bubblewrap is not installed; run `sudo apt-get install bubblewrap` or the like.")
        self._program = program
        self._private = [str(path.resolve()) for path in (*private, cache.root(), Path.home(), Path(sys.prefix))]
        self._volumes = cache.root() / "volumes"
        self._etc = cache.root() / "etc"
        for name, text in _ETC_FILES.items():
            if not (self._etc / name).exists():
                write_file(self._etc / name, text.encode(), durable=False)
        # From 5.14 on, Linux counts a user's processes in each user namespace separately.
        self.own_user = _kernel_version() >= (5, 14)
        self.enforces = {
            "time": "supervisor",
            "output": "supervisor",
            "disk": "kernel",
            "memory": "polled",
            "processes": "polled",
        }
        self._start_trial_sandbox()

    def _start_trial_sandbox(self) -> None:
        # Bubblewrap before 0.7 does not know `--size`, so passing it makes such a version fail here and not later.
        command = [self._program, *_ISOLATION_OPTIONS, "--unshare-net", "--size", "4096", "--tmpfs", "/tmp"]
        command += [*system_mounts("/usr", self._private), "/bin/sh", "-c", ":"]
        trial = subprocess.run(command, capture_output=True, env={}, text=True, check=False)
        if trial.returncode:
            raise MachineryError(explain_refusal(trial.stderr))

    def pythons(self) -> list[str]:
        """Return the Python versions, from 3.6 on, that are installed on this machine."""
        return list(installed_interpreters())

    def how_to_get(self, python: str) -> str:
        """Return advice on installing a missing Python version."""
        return f"install it with `uv python install {python}` or pyenv"

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime:
        """Return a `Runtime` that describes this machine's interpreter for a Python version, such as `3.12`.

        `system_packages` is ignored, because a bubblewrap sandbox uses the system packages that the host has.
        """
        interpreter = installed_interpreters()[python]
        identity = cache.digest(interpreter.executable, interpreter.build)
        return Runtime(python, interpreter.executable, identity, f"linux/{platform.machine()}", uv=_UV_PATH)

    def runtime_on(self, image: str, system_packages: tuple[str, ...]) -> None:
        """Return None, which tells the caller that bubblewrap cannot run Docker images."""
        return

    def start(self, spec: SandboxSpec) -> BubblewrapChannel:
        """Start a sandbox as `spec` describes, and return a connection to its standard input and output.

        The sandbox runs the supervisor, taskmine's program that writes files and runs commands on request.
        """
        command = [self._program, *_ISOLATION_OPTIONS, "--die-with-parent"]
        for path in (TASK, *SCRATCH):
            command += ["--size", str(spec.limits.disk_mb << 20), "--tmpfs", path]
        command += system_mounts(installed_interpreters()[spec.runtime.python].prefix, self._private)
        for name in _ETC_FILES:
            command += ["--ro-bind", str(self._etc / name), f"/etc/{name}"]
        if spec.installer:
            command += ["--ro-bind", find_uv_bin(), _UV_PATH]
            for path in _NAME_SERVICE_FILES:
                command += ["--ro-bind-try", path, path]
        else:
            command += ["--unshare-net"]
        for mount_point, name in spec.volumes.items():
            if spec.installer:
                (self._volumes / name).mkdir(parents=True, exist_ok=True)
            option = "--bind" if spec.can_write(mount_point) else "--ro-bind"
            command += [option, str(self._volumes / name), mount_point]
        command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]
        return BubblewrapChannel([*command, *supervisor_command(spec.runtime.executable)])

    def has_volume(self, name: str) -> bool:
        """Tell whether the volume (a cached folder that sandboxes mount) with this name exists."""
        return (self._volumes / name).is_dir()

    def remove_volume(self, name: str) -> None:
        """Delete the volume (a cached folder that sandboxes mount) with this name, if it exists."""
        if self.has_volume(name):
            shutil.rmtree(self._volumes / name)
