"""Counting and measuring the processes of a sandbox or container, through /proc."""

import os
from typing import List, Optional


def other_processes() -> List[int]:
    """Return the id of every visible process except process 1."""
    return [int(name) for name in os.listdir("/proc") if name.isdigit() and name != "1"]


def _read_number(pid: int, file_name: str, label: bytes) -> Optional[int]:
    """Return the number that follows `label` in the file `/proc/PID/FILE_NAME`, or None if it cannot be read."""
    try:
        with open("/proc/%d/%s" % (pid, file_name), "rb") as stream:
            return int(stream.read().split(label)[1].split()[0])
    except (OSError, IndexError):
        return None


def parent_of(pid: int) -> Optional[int]:
    """Return the id of a process's parent, or None if the process has ended."""
    return _read_number(pid, "status", b"PPid:")


def exceeded_limit(max_processes: int, memory_mb: int) -> Optional[str]:
    """Return the limit that the running processes together exceed, "processes" or "memory", or None if neither.

    Every visible process except process 1 is counted.
    """
    pids = other_processes()
    if len(pids) > max_processes:
        return "processes"
    allowed_kb = memory_mb << 10
    resident_kb = {pid: _read_number(pid, "status", b"RssAnon:") or 0 for pid in pids}
    if sum(resident_kb.values()) <= allowed_kb:
        return None
    # The sum above counts a page once for each forked process that shares it. The exact count is slow, so it is only
    # taken to confirm.
    exact_kb = sum(_read_number(pid, "smaps_rollup", b"\nPss:") or resident_kb[pid] for pid in pids)
    return "memory" if exact_kb > allowed_kb else None


def reap_children(child: int) -> Optional[int]:
    """Return the exit status of the process with the id `child`, or None at once if it is still running.

    If a signal ended `child`, the status is 128 plus the signal's number, as in a shell. The call may also reap other
    child processes that have ended. Their statuses are discarded.
    """
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return None
        if pid == child:
            return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
