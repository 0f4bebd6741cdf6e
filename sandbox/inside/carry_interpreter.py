"""A script that makes a portable copy of the Python which runs it.

Usage: python carry_interpreter.py DESTINATION VIRTUAL_ENVIRONMENT PACKAGE...

Agents that are installed with pip run on this copy, because a task's own Python may be too old for them. The copy
includes the shared libraries and the dynamic loader, so it works in any image with the same CPU architecture.

Each PACKAGE must already be installed in VIRTUAL_ENVIRONMENT. The package's commands get launcher scripts in
DESTINATION/bin.
"""

import configparser
import glob
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from typing import Dict, List

# The loader is called by name, so that the image's own libraries are not used. Nothing is imported from /task, where
# the repository could shadow the agent's packages.
_LAUNCHER = """#!/bin/sh
exec {home}/libraries/{loader} --library-path {home}/libraries {home}/libexec/python -I -S -c '
import site, sys
site.addsitedir("{site}")
sys.path[:] = [path for path in sys.path if not path.startswith("/task")]
sys.argv[0] = "{name}"
import {module}
sys.exit({module}.{function}())' "$@"
"""


def _copy_standard_library(home: str) -> None:
    """Copy this Python's standard library into the `lib` subfolder of `home`.

    Its tests and any third-party packages are left out.
    """
    original = sysconfig.get_path("stdlib")
    copy = os.path.join(home, "lib", os.path.basename(original))
    unneeded = shutil.ignore_patterns("*-packages", "test", "config-*", "*.opt-?.pyc", "sitecustomize.py", "idlelib")
    shutil.copytree(original, copy, ignore=unneeded)


def _shared_libraries(folder: str) -> List[str]:
    """Return the paths of the shared libraries needed by this Python and by the `.so` files below `folder`."""
    binaries = [sys.executable] + glob.glob(folder + "/**/*.so", recursive=True)
    listing = subprocess.run(["ldd"] + binaries, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout.decode()
    # ldd prints lines such as `libm.so.6 => /lib/libm.so.6 (0x00007f4c)`.
    return sorted(set(re.findall(r"(/\S+) \(0x", listing)))


def _console_scripts(site_packages: str, packages: List[str]) -> Dict[str, str]:
    """Return a dict that maps each command installed by `packages` to its entry point, such as `package.cli:main`."""
    # The metadata of `My-Package` is in a folder such as `my_package-1.0.dist-info`.
    prefixes = tuple(re.sub(r"[-_.]+", "_", name).lower() + "-" for name in packages)
    parser = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False)
    # By default the parser would put the commands' names in lower case.
    parser.optionxform = str  # type: ignore[method-assign,assignment]
    for folder in os.listdir(site_packages):
        if folder.lower().startswith(prefixes):
            parser.read(os.path.join(site_packages, folder, "entry_points.txt"))
    return dict(parser.items("console_scripts"))


def main() -> None:
    """Copy this Python to DESTINATION, and write a launcher script for each command that a PACKAGE provides.

    The command-line arguments are `DESTINATION VIRTUAL_ENVIRONMENT PACKAGE...`.
    """
    home, environment, *packages = sys.argv[1:]
    _copy_standard_library(home)
    for folder in ("bin", "libexec", "libraries"):
        os.makedirs(os.path.join(home, folder))
    shutil.copy(sys.executable, os.path.join(home, "libexec", "python"))

    site_packages = glob.glob(environment + "/lib/*/site-packages")[0]
    # The libraries that wheels bring along stay in the virtual environment, which is mounted beside the copy.
    libraries = [path for path in _shared_libraries(site_packages) if not path.startswith(environment)]
    # Some Pythons, such as conda's, find their own libraries by relative paths, which only work in the original place.
    # Those libraries are copied last, so that they replace any system library of the same name.
    libraries += _shared_libraries(os.path.join(sysconfig.get_path("stdlib"), "lib-dynload"))
    for path in libraries:
        copy = os.path.join(home, "libraries", os.path.basename(path))
        shutil.copyfile(path, copy)
        os.chmod(copy, 0o755)
    loader = next(name for name in map(os.path.basename, libraries) if name.startswith("ld-"))

    for name, entry_point in _console_scripts(site_packages, packages).items():
        # An entry point may end with extras, as in `package.cli:main [colour]`.
        module, _, function = entry_point.split("[")[0].replace(" ", "").partition(":")
        text = _LAUNCHER.format(
            home=home, loader=loader, site=site_packages, name=name, module=module, function=function
        )
        launcher = os.path.join(home, "bin", name)
        with open(launcher, "w") as stream:
            stream.write(text)
        os.chmod(launcher, 0o755)


if __name__ == "__main__":
    main()
