"""Which of the host's files a bubblewrap sandbox sees: the system folders and one Python, all read-only."""

import functools
import os
from collections.abc import Iterable
from glob import glob


@functools.cache
def _visible_paths(python_prefix: str) -> list[str]:
    """Return the host's files and folders that a sandbox sees, given the `sys.prefix` of its interpreter."""
    paths = ["/bin", "/sbin", "/lib", "/lib32", "/lib64"]
    paths += [f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")]
    paths += [
        f"/etc/{name}" for name in ("alternatives", "ld.so.cache", "fonts", "mime.types", "protocols", "services")
    ]
    # Debian keeps parts of these runtimes here. Maven's settings.xml, which can hold logins, is not among them.
    for pattern in ("java-*", "maven/m2.conf", "maven/logging", "php"):
        paths += glob(f"/etc/{pattern}")
    paths += ["/etc/os-release", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/pki/ca-trust"]
    for prefix in ("/usr/local", python_prefix):
        paths += [f"{prefix}/{name}" for name in ("bin", "lib", "lib64", "include")]
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]


@functools.cache
def _site_packages(python_prefix: str) -> list[str]:
    """Return the host's `site-packages` and `dist-packages` folders under /usr, /usr/local and `python_prefix`.

    They must be hidden from sandboxes, because they could hold a release of the project under test.
    """
    folders = []
    for prefix in ("/usr", "/usr/local", python_prefix):
        folders += glob(f"{prefix}/lib*/python*/*-packages")
    return sorted(set(map(os.path.realpath, folders)))


def system_mounts(python_prefix: str, private: Iterable[str]) -> list[str]:
    """Return the bubblewrap options that mount the host's system folders and one Python, all read-only.

    `python_prefix` is that Python's `sys.prefix`. The options hide the contents of the host's site-packages folders and
    of each folder in `private`. A folder that holds the Python itself is never hidden.
    """
    options = []
    visible = _visible_paths(python_prefix)
    for path in visible:
        # On most systems /bin and /lib are links into /usr, and they stay links.
        if path.count("/") == 1 and os.path.islink(path):
            options += ["--symlink", os.readlink(path), path]
        else:
            options += ["--ro-bind", path, path]

    visible_prefixes = tuple(f"{path}/" for path in visible)
    for path in (*_site_packages(python_prefix), *private):
        holds_interpreter = f"{python_prefix}/".startswith(f"{path}/")
        if path.startswith(visible_prefixes) and os.path.isdir(path) and not holds_interpreter:
            options += ["--tmpfs", path, "--remount-ro", path]
    return options
