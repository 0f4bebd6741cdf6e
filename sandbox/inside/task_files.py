"""Writing the files that the host sends into a sandbox, and finding out what commands did to them.

This code runs inside the sandbox. It handles paths as bytes, because a file's name need not be valid text. The paths
that it exchanges with the host are strings, relative to /task.
"""

import os
import stat
from typing import Dict, Iterable, Iterator, List, NamedTuple, Optional, Set, Tuple

from taskmine.sandbox.inside.limited_command import text_to_bytes

TASK = "/task"
SCRATCH_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
_HOME = "/tmp/home"
_MAX_FOLDER_PATH_BYTES = 2000  # Deeper folders are not collected, so that no path gets too long for the kernel.


class TransferredFile(NamedTuple):
    """A file on its way between the host and the sandbox. The data of a symbolic link is its target."""

    path: str
    mode: int
    data: bytes


class FolderActivity(NamedTuple):
    """The files that commands wrote, read and removed in one folder of a sandbox since the host filled it."""

    written: List[TransferredFile]
    read: List[str]  # The host's files that were read and not changed.
    gone: List[str]  # The host's files that are no longer there.


class TaskFiles:
    """The files that the host has written into a sandbox's /task folder.

    This class detects when a command changes a file, so the host need not send unchanged files again.
    """

    def __init__(self) -> None:
        self._signatures: Dict[bytes, Tuple[int, int]] = {}

    def write(self, files: Iterable[TransferredFile], mtime: int) -> None:
        """Create `files` below /task with the timestamp `mtime`, and remember each file so that changes can be found.

        The caller must put symbolic links last, so that no file is written through a link.
        """
        made_folders = set()
        for file in files:
            path = _absolute(file.path)
            folder = os.path.dirname(path)
            if folder not in made_folders:
                os.makedirs(folder, exist_ok=True)
                made_folders.add(folder)
            if stat.S_ISLNK(file.mode):
                os.symlink(file.data, path)
            else:
                with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, file.mode & 0o777), "wb") as stream:
                    stream.write(file.data)
            os.utime(path, (mtime, mtime), follow_symlinks=False)
            self._signatures[path] = _signature(path)

    def sweep(self, drop: Iterable[str]) -> List[str]:
        """Remove everything from /task and the temporary folders, except the host's unchanged files.

        The host's files are those that `write` created. The files in `drop` are removed even if unchanged. An empty
        /tmp/home is then created.

        Return the paths of the host's files that no longer exist, including those that a command deleted.
        """
        keep = set(self._signatures).difference(map(_absolute, drop))
        intact: Set[bytes] = set()
        for folder in (TASK,) + SCRATCH_FOLDERS:
            self._prune(text_to_bytes(folder), keep, intact)
        gone = set(self._signatures) - intact
        for path in gone:
            del self._signatures[path]
        os.mkdir(_HOME)
        return [_relative(path) for path in gone]

    def collect(self, folder: str, suffix: str, skip: Iterable[str], max_bytes: int) -> Optional[FolderActivity]:
        """Return the files that commands wrote below `folder`, and the paths that commands read or removed there.

        `folder` is relative to /task. Return None if the written files total more than `max_bytes`.

        Written and read files must have names that end with `suffix`. Subfolders named in `skip` are not searched, so
        the host's files in those subfolders are listed as removed.
        """
        top = _absolute(folder)
        paths = []
        if os.path.isdir(top) and _can_enter(top):
            paths = list(_walk(top, set(map(text_to_bytes, skip))))
        prefix = os.path.join(top, b"")
        gone = [_relative(path) for path in set(self._signatures).difference(paths) if path.startswith(prefix)]
        activity = FolderActivity(written=[], read=[], gone=gone)
        ending = text_to_bytes(suffix)
        total_bytes = 0
        for path in paths:
            if not path.endswith(ending):
                continue
            status = os.lstat(path)
            if self._is_unchanged(path):
                # `write` set the access and modification times equal, so they differ only if the file was read.
                if status.st_atime != status.st_mtime:
                    activity.read.append(_relative(path))
                continue
            total_bytes += status.st_size
            if total_bytes > max_bytes:
                return None
            activity.written.append(_read_file(path, status.st_mode))
        return activity

    def _is_unchanged(self, path: bytes) -> bool:
        return self._signatures.get(path) == _signature(path)

    def _prune(self, folder: bytes, keep: Set[bytes], intact: Set[bytes]) -> bool:
        """Remove everything below `folder`, and spare only the files that are in `keep` and unchanged.

        The path of each spared file is added to `intact`. Mounted folders are left alone, because the sandbox's Python
        may be installed below /tmp on the host. Return True if anything was spared.
        """
        anything_left = False
        device = os.stat(folder).st_dev
        for entry in list(os.scandir(folder)):
            is_folder = entry.is_dir(follow_symlinks=False)
            if is_folder and entry.stat(follow_symlinks=False).st_dev != device:
                anything_left = True
            elif is_folder:
                os.chmod(entry.path, 0o755)
                if self._prune(entry.path, keep, intact):
                    anything_left = True
                else:
                    os.rmdir(entry.path)
            elif entry.path in keep and self._is_unchanged(entry.path):
                intact.add(entry.path)
                anything_left = True
            else:
                os.unlink(entry.path)
        return anything_left


def _absolute(path: str) -> bytes:
    return text_to_bytes(os.path.join(TASK, path))


def _relative(path: bytes) -> str:
    return path[len(TASK) + 1 :].decode("utf-8", "surrogateescape")


def _signature(path: bytes) -> Tuple[int, int]:
    """Return a file's inode number and ctime, which together reveal any change to the file.

    The ctime is used because, unlike the modification time, no process can set it back.
    """
    status = os.lstat(path)
    return status.st_ino, status.st_ctime_ns


def _can_enter(folder: bytes) -> bool:
    return os.access(folder, os.R_OK | os.X_OK)


def _walk(folder: bytes, skip: Set[bytes]) -> Iterator[bytes]:
    """Yield the links and the readable regular files below a folder, without following links.

    A subfolder is left out if it is named in `skip`, is unreadable or has a very long path.
    """
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            if entry.name not in skip and len(entry.path) < _MAX_FOLDER_PATH_BYTES and _can_enter(entry.path):
                yield from _walk(entry.path, skip)
        elif entry.is_symlink() or (entry.is_file() and os.access(entry.path, os.R_OK)):
            yield entry.path


def _read_file(path: bytes, mode: int) -> TransferredFile:
    if stat.S_ISLNK(mode):
        return TransferredFile(_relative(path), mode, os.readlink(path))
    with open(path, "rb") as stream:
        return TransferredFile(_relative(path), mode, stream.read())
