"""Process 1 of every sandbox: lays files, runs commands under limits, and hands files back.

A message is a JSON line, followed by the bytes of the files that it lists. When the host goes away, standard input
closes and this process ends, which makes the kernel end every other process in the sandbox.
"""

import ctypes
import json
import os
import resource
import select
import signal
import stat
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

ROOT = b"/task"
SCRATCH = (b"/tmp", b"/var/tmp", b"/dev/shm")
OUTPUT_BYTES = 1 << 16  # kept from each end of a command's output
POLL_SECONDS = 0.1
PR_SET_DUMPABLE = 4

Message = Dict[str, Any]
requests, replies = sys.stdin.buffer, sys.stdout.buffer
laid: Dict[bytes, Tuple[int, int]] = {}
spared: Set[int] = set()  # services that outlive the command that started them


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def relative(path: bytes) -> str:
    return path[len(ROOT) + 1 :].decode("utf-8", "surrogateescape")


def signature(path: bytes) -> Tuple[int, int]:
    """Differs after any change to a file: no process can set a change time back."""
    status = os.lstat(path)
    return status.st_ino, status.st_ctime_ns


def prune(folder: bytes, keep: Set[bytes], intact: Set[bytes]) -> bool:
    """Remove everything below a folder but the unchanged files in `keep`. True if something is left."""
    left = False
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            os.chmod(entry.path, 0o755)
            if prune(entry.path, keep, intact):
                left = True
            else:
                os.rmdir(entry.path)
        elif entry.path in keep and laid[entry.path] == signature(entry.path):
            intact.add(entry.path)
            left = True
        else:
            os.unlink(entry.path)
    return left


def sweep(message: Message) -> Message:
    """Undo all that commands did, and drop the named files. Answers with the laid files that are gone."""
    keep = set(laid) - {os.path.join(ROOT, encoded(path)) for path in message["drop"]}
    intact: Set[bytes] = set()
    for folder in (ROOT,) + SCRATCH:
        prune(folder, keep, intact)
    gone = set(laid) - intact
    for path in gone:
        del laid[path]
    os.mkdir(b"/tmp/home")
    return {"gone": [relative(path) for path in gone]}


def write(message: Message) -> Message:
    """Receive files until an empty line. Links come last, so that nothing is written through one."""
    made = set()
    for line in iter(requests.readline, b"\n"):
        name, mode, size = json.loads(line)
        path, data = os.path.join(ROOT, encoded(name)), requests.read(size)
        folder = os.path.dirname(path)
        if folder not in made:
            os.makedirs(folder, exist_ok=True)
            made.add(folder)
        if stat.S_ISLNK(mode):
            os.symlink(data, path)
        else:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode & 0o777), "wb") as stream:
                stream.write(data)
        os.utime(path, (message["mtime"], message["mtime"]), follow_symlinks=False)
        laid[path] = signature(path)
    return {}


def walk(folder: bytes, skip: List[bytes]) -> Iterator[bytes]:
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            if entry.name not in skip and len(entry.path) < 2000 and os.access(entry.path, os.R_OK | os.X_OK):
                yield from walk(entry.path, skip)
        elif entry.is_symlink() or (entry.is_file() and os.access(entry.path, os.R_OK)):
            yield entry.path


def collect(message: Message) -> Message:
    """The files that commands wrote below a folder, and the laid files there that they read or removed."""
    folder, suffix = os.path.join(ROOT, encoded(message["folder"])), encoded(message["suffix"])
    files, read, room = [], [], message["max_bytes"]
    present = os.access(folder, os.R_OK | os.X_OK) and os.path.isdir(folder)
    paths = list(walk(folder, [encoded(name) for name in message["skip"]])) if present else []
    gone = [relative(path) for path in set(laid).difference(paths) if path.startswith(os.path.join(folder, b""))]
    for path in paths:
        if not path.endswith(suffix):
            continue
        status = os.lstat(path)
        if laid.get(path) == signature(path):
            if status.st_atime != status.st_mtime:
                read.append(relative(path))
            continue
        room -= status.st_size
        if room < 0:
            return {"overflow": True}
        if stat.S_ISLNK(status.st_mode):
            data = os.readlink(path)
        else:
            with open(path, "rb") as stream:
                data = stream.read()
        files.append((relative(path), status.st_mode, data))
    return {"files": files, "read": read, "gone": gone}


def proc_number(pid: str, name: str, label: bytes) -> Optional[int]:
    try:
        with open("/proc/%s/%s" % (pid, name), "rb") as stream:
            return int(stream.read().split(label)[1].split()[0])
    except (OSError, IndexError):
        return None


def processes() -> List[str]:
    return [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]


def exceeded(limits: Message) -> Optional[str]:
    pids = processes()
    if len(pids) > limits["processes"]:
        return "processes"
    resident = {pid: proc_number(pid, "status", b"RssAnon:") or 0 for pid in pids}
    allowed = limits["memory_mb"] << 10
    if sum(resident.values()) <= allowed:
        return None
    # Forked processes share pages. The exact count is slow, so it is only taken to confirm.
    shares = (proc_number(pid, "smaps_rollup", b"\nPss:") or resident[pid] for pid in pids)
    return "memory" if sum(shares) > allowed else None


def end_others() -> None:
    """All are stopped first, so that none can fork its way out."""
    os.kill(-1, signal.SIGSTOP)
    parents = {int(pid): proc_number(pid, "status", b"PPid:") for pid in processes()}
    spared.intersection_update(parents)
    for _ in range(8):
        spared.update([pid for pid, parent in parents.items() if parent in spared])
    for pid in parents:
        with suppress(ProcessLookupError):  # it had ended, and its parent has just been let go on
            os.kill(pid, signal.SIGCONT if pid in spared else signal.SIGKILL)


def end_all() -> None:
    if spared and processes():
        return end_others()
    while True:
        try:
            os.kill(-1, signal.SIGKILL)
            os.wait()
        except (ProcessLookupError, ChildProcessError):
            return None


def reap(child: int) -> Optional[int]:
    """Bury orphans, as process 1 must. Gives the child's exit status once it has ended."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == child:
            return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        if pid == 0:
            return None


def confine(limits: Message) -> None:
    os.setsid()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A ceiling behind the polled limit. It counts threads too, and the kernel exempts root.
    ceiling, hard = limits["processes"] * 4, resource.getrlimit(resource.RLIMIT_NPROC)[1]
    if limits["own_user"] and (hard == resource.RLIM_INFINITY or ceiling < hard):
        resource.setrlimit(resource.RLIMIT_NPROC, (ceiling, ceiling))


def load_relay(source: str, port: int) -> Any:
    names: Message = {}
    exec(source, names)
    return names["Relay"](port, requests, replies)


def run(message: Message) -> Message:
    """Run a command to its end or to a limit, then end every process that it left."""
    output, sink = os.pipe()
    given, feed = os.pipe()
    os.set_blocking(feed, False)
    unsent = memoryview(requests.read(message["input_bytes"]))
    relay = load_relay(*message["relay"]) if message["relay"] else None
    child = subprocess.Popen(
        ["/bin/sh", "-c", encoded(message["script"])],
        env={encoded(name): encoded(value) for name, value in message["variables"].items()},
        cwd=ROOT if os.access(ROOT, os.X_OK) else "/",
        stdin=given,
        stdout=sink,
        stderr=sink,
        preexec_fn=lambda: confine(message["limits"]),
    )
    os.close(sink)
    head, tail = b"", b""
    heartbeat, patience = message["heartbeat"]
    started = checked = progressed = time.monotonic()
    progress, stopped, status, silence = -1, None, None, 0.0
    sources, sinks = [output, wakeups], [feed]
    if relay:
        relay.start()
    else:
        sources.append(0)
    while status is None and not stopped:
        ready, has_room, _ = select.select(sources, sinks, [], POLL_SECONDS)
        if has_room:
            unsent = unsent[os.write(feed, unsent[: 1 << 16]) :]
            if not unsent:
                os.close(sinks.pop())
        if 0 in ready:
            os._exit(1)
        if wakeups in ready:
            os.read(wakeups, 1 << 16)
        if output in ready:
            chunk = os.read(output, 1 << 20)
            if not chunk:
                sources.remove(output)
            room = OUTPUT_BYTES - len(head)
            head, tail = head + chunk[:room], (tail + chunk[room:])[-OUTPUT_BYTES:]
        status, now = reap(child.pid), time.monotonic()
        if status is not None or now - checked < POLL_SECONDS:
            continue
        checked = now
        size = os.path.getsize(heartbeat) if os.path.isfile(heartbeat) else -1
        silence = max(silence, now - progressed)
        if size != progress or size < 0:
            progress, progressed = size, now
        if now - started > message["seconds"] or (relay and relay.stop_asked):
            stopped = "time"
        elif now - progressed > patience:
            stopped = "stall"
        else:
            stopped = exceeded(message["limits"])
    child.returncode = 0  # already reaped; keeps Popen from waiting for it
    if message["spare"] and not stopped:
        spared.update(map(int, processes()))
    end_all()
    if relay:
        relay.finish()
    if select.select([output], [], [], 0)[0]:
        tail = (tail + os.read(output, 1 << 20))[-OUTPUT_BYTES:]
    for descriptor in [given] + sinks + ([] if message["spare"] else [output]):  # a service may still write its log
        os.close(descriptor)
    text = (head + tail).decode("utf-8", "replace")
    seconds = time.monotonic() - started
    return {"status": status, "stopped": stopped, "output": text, "seconds": seconds, "silence": silence}


if __name__ == "__main__":
    if os.getpid() != 1:  # `end_all` would reach processes outside the sandbox
        sys.exit("the supervisor must be process 1")
    # Commands run as our user: keep them from reading our pipes, and from ending us with the one handled signal.
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)
    wakeups, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    for request in map(json.loads, iter(requests.readline, b"")):
        reply = {"sweep": sweep, "write": write, "collect": collect, "run": run}[request["do"]](request)
        sent = reply.pop("files", [])
        reply["files"] = [(name, mode, len(data)) for name, mode, data in sent]
        replies.writelines([json.dumps(reply).encode(), b"\n"] + [data for _, _, data in sent])
        replies.flush()
    os._exit(0)
