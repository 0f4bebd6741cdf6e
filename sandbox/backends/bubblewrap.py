"""Isolation by Linux namespaces, with the host's system folders read-only and nothing else of the host in sight."""

import os
import platform
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from glob import glob
from pathlib import Path

from uv import find_uv_bin

from taskmine.core import cache as store
from taskmine.core.atomic import write_file
from taskmine.core.errors import MachineryError, one_line
from taskmine.sandbox.backends import NOBODY, SCRATCH, TASK, Runtime, SandboxSpec, interpreters
from taskmine.sandbox.backends.supervisor_command import supervisor_command

_UV = "/opt/uv"
_SYSTEM = (
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *(f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")),
    *(f"/etc/{name}" for name in ("alternatives", "ld.so.cache", "fonts", "mime.types", "protocols", "services")),
    # Debian keeps parts of these runtimes here. Maven's settings.xml, which can hold logins, is not among them.
    *(path for name in ("java-*", "maven/m2.conf", "maven/logging", "php") for path in glob(f"/etc/{name}")),
    *("/etc/os-release", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/pki/ca-trust"),
)
_NAME_SERVICE = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf")
_OWN_FILES = {
    "passwd": f"root:x:0:0::/root:/bin/sh\nnobody:x:{NOBODY}:{NOBODY}::/nonexistent:/bin/sh\n",
    "group": f"root:x:0:\nnogroup:x:{NOBODY}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
}
_ISOLATION = (
    *("--unshare-user", "--unshare-ipc", "--unshare-pid", "--unshare-uts", "--unshare-cgroup-try", "--as-pid-1"),
    *("--uid", str(NOBODY), "--gid", str(NOBODY), "--hostname", "sandbox"),
    *("--cap-drop", "ALL", "--new-session", "--proc", "/proc", "--dev", "/dev"),
)


def explain_refusal(error: str, apparmor: Path = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")) -> str:
    """Why bubblewrap did not start, and the cure."""
    if "Unknown option" in error:
        cure = "install bubblewrap 0.7 or later"
    elif apparmor.exists() and apparmor.read_text().strip() == "1":
        cure = (
            "AppArmor forbids user namespaces here, so run "
            "`sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` or use Docker"
        )
    else:
        cure = (
            "it needs user namespaces, so run `sudo sysctl -w user.max_user_namespaces=15000` (on older Debian, "
            "`kernel.unprivileged_userns_clone=1`; inside a container, start it with --privileged) or use Docker"
        )
    return f"bubblewrap cannot start a sandbox ({one_line(error)}); {cure}."


@cache
def _host_folders(prefix: str) -> tuple[list[str], list[str]]:
    """The folders to show, and the host's own Python packages among them, which are to be covered."""
    bases = dict.fromkeys(("/usr/local", prefix))
    shown = [*_SYSTEM, *(f"{base}/{name}" for base in bases for name in ("bin", "lib", "lib64", "include"))]
    packages = (glob(f"{base}/lib*/python*/*-packages") for base in ("/usr", *bases))
    covered = {os.path.realpath(path) for paths in packages for path in paths}
    return [path for path in dict.fromkeys(shown) if os.path.exists(path)], sorted(covered)


class _Process:
    def __init__(self, command: list[str]) -> None:
        self._socket, theirs = socket.socketpair()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._errors,
                env={},
                start_new_session=True,
            )

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self) -> bytes:
        return self._socket.recv(1 << 20)

    def close(self) -> str:
        with self._socket, self._errors:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            # The supervisor ends when its input does. Killing bubblewrap first would leave it an orphan.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            self._process.kill()
            self._process.wait()
            return os.pread(self._errors.fileno(), 1 << 16, 0).decode(errors="replace")


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, private: Iterable[Path] = ()) -> None:
        """`private` names folders that must stay out of sight even if they lie inside a system folder."""
        if sys.platform != "linux":
            raise MachineryError("bubblewrap needs Linux; start Docker.")
        if not (program := shutil.which("bwrap")):
            raise MachineryError("bubblewrap is not installed; run `sudo apt-get install bubblewrap` or the like.")
        self._program = program
        self._private = [str(path.resolve()) for path in (*private, store.root(), Path.home(), Path(sys.prefix))]
        self._volumes = store.root() / "volumes"
        self._etc = store.root() / "etc"
        for name, text in _OWN_FILES.items():
            if not (self._etc / name).exists():
                write_file(self._etc / name, text.encode(), durable=False)
        kernel = tuple(int(part) for part in platform.release().split("-")[0].split(".")[:2])
        self.own_user = kernel >= (5, 14)
        self.enforces = {"time": "supervisor", "output": "supervisor", "disk": "kernel"}
        self.enforces |= {"memory": "polled", "processes": "polled"}
        trial = [program, *_ISOLATION, "--unshare-net", "--size", "4096", "--tmpfs", "/tmp", *self._system("/usr")]
        started = subprocess.run([*trial, "/bin/sh", "-c", ":"], capture_output=True, env={}, text=True, check=False)
        if started.returncode:
            raise MachineryError(explain_refusal(started.stderr))

    def pythons(self) -> list[str]:
        return list(interpreters.installed())

    def how_to_get(self, python: str) -> str:
        return f"install it with `uv python install {python}` or pyenv"

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime:
        """System packages are the host's own, so there is nothing to add here."""
        found = interpreters.installed()[python]
        identity = store.digest(found.executable, found.build)
        return Runtime(python, found.executable, identity, f"linux/{platform.machine()}", uv=_UV)

    def runtime_on(self, image: str, system_packages: tuple[str, ...]) -> None:
        return None

    def _system(self, prefix: str) -> Iterator[str]:
        shown, covered = _host_folders(prefix)
        for path in shown:
            if path.count("/") == 1 and os.path.islink(path):
                yield from ("--symlink", os.readlink(path), path)
            else:
                yield from ("--ro-bind", path, path)
        inside = tuple(f"{path}/" for path in shown)
        for path in (*covered, *self._private):
            if path.startswith(inside) and os.path.isdir(path) and not f"{prefix}/".startswith(f"{path}/"):
                yield from ("--tmpfs", path, "--remount-ro", path)

    def start(self, spec: SandboxSpec) -> _Process:
        command = [self._program, *_ISOLATION, "--die-with-parent"]
        for path in (TASK, *SCRATCH):
            command += ["--size", str(spec.limits.disk_mb << 20), "--tmpfs", path]
        command += self._system(interpreters.installed()[spec.runtime.python].prefix)
        for name in _OWN_FILES:
            command += ["--ro-bind", str(self._etc / name), f"/etc/{name}"]
        if spec.installer:
            command += ["--ro-bind", find_uv_bin(), _UV]
            command += (part for path in _NAME_SERVICE for part in ("--ro-bind-try", path, path))
        else:
            command += ["--unshare-net"]
        for path, name in spec.volumes.items():
            if spec.installer:
                (self._volumes / name).mkdir(parents=True, exist_ok=True)
            command += ["--bind" if spec.writes(path) else "--ro-bind", str(self._volumes / name), path]
        command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]
        return _Process([*command, *supervisor_command(spec.runtime.executable)])

    def has_volume(self, name: str) -> bool:
        return (self._volumes / name).is_dir()

    def remove_volume(self, name: str) -> None:
        if self.has_volume(name):
            shutil.rmtree(self._volumes / name)
