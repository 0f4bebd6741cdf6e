"""Copies this interpreter, with its libraries and their loader, so that it runs in any image of its architecture.

Its arguments are the folder to fill, a virtual environment, and the packages there whose commands are wanted.
"""

import configparser
import glob
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from typing import List

_LAUNCHER = """#!/bin/sh
exec {home}/libraries/{loader} --library-path {home}/libraries {home}/libexec/python -I -S -c '
import site, sys
site.addsitedir("{site}")
sys.path[:] = [path for path in sys.path if not path.startswith("/task")]
sys.argv[0] = "{name}"
import {module}
sys.exit({module}.{function}())' "$@"
"""


def _libraries(binaries: List[str]) -> List[str]:
    listing = subprocess.run(["ldd"] + binaries, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout.decode()
    return sorted(set(re.findall(r"(/\S+) \(0x", listing)))


def main() -> None:
    home, environment, *wanted = sys.argv[1:]
    standard = os.path.join(home, "lib", os.path.basename(sysconfig.get_path("stdlib")))
    unneeded = shutil.ignore_patterns("*-packages", "test", "config-*", "*.opt-?.pyc", "sitecustomize.py", "idlelib")
    shutil.copytree(sysconfig.get_path("stdlib"), standard, ignore=unneeded)
    for folder in ("bin", "libexec", "libraries"):
        os.makedirs(os.path.join(home, folder))
    shutil.copy(sys.executable, os.path.join(home, "libexec", "python"))
    site = glob.glob(environment + "/lib/*/site-packages")[0]
    binaries = [path for top in (standard, site) for path in glob.glob(top + "/**/*.so", recursive=True)]
    libraries = [path for path in _libraries([sys.executable] + binaries) if not path.startswith(environment)]
    for path in libraries:
        shutil.copy(path, os.path.join(home, "libraries"))
    loader = next(name for name in map(os.path.basename, libraries) if name.startswith("ld-"))
    found = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False)
    found.optionxform = str  # type: ignore[method-assign,assignment]
    prefixes = tuple(re.sub(r"[-_.]+", "_", name).lower() + "-" for name in wanted)
    found.read(
        os.path.join(site, name, "entry_points.txt") for name in os.listdir(site) if name.lower().startswith(prefixes)
    )
    for name, target in found.items("console_scripts"):
        module, _, function = target.split("[")[0].replace(" ", "").partition(":")
        with open(os.open(os.path.join(home, "bin", name), os.O_WRONLY | os.O_CREAT, 0o755), "w") as stream:
            stream.write(
                _LAUNCHER.format(home=home, loader=loader, site=site, name=name, module=module, function=function)
            )


if __name__ == "__main__":
    main()
