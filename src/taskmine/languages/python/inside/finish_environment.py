"""Compiles the packages of a new virtual environment to bytecode, since the environment is read-only afterwards.

The program's optional argument is a cache folder for the bytecode. With that cache, each release of a package is
compiled only once.
"""

import csv
import glob
import hashlib
import os
import py_compile
import subprocess
import sys
import sysconfig
import tempfile
import warnings
import zipfile
from concurrent.futures import ProcessPoolExecutor
from typing import List, Optional

MTIME = 1577836800  # Bytecode records its source's time, so that must be the same in every environment.
SITE = sysconfig.get_paths()["purelib"]


def _compile(path: str) -> Optional[str]:
    warnings.simplefilter("ignore")
    return py_compile.compile(os.path.join(SITE, path), doraise=False)


def _compile_package(record: str, cache: str, pool: ProcessPoolExecutor) -> None:
    """Create the .pyc files of one installed package, except in its `tests` folders.

    `record` is the path of the package's RECORD file. Bytecode is reused from the folder `cache`, and new bytecode is
    saved there. The source files are given a fixed modification time, so that cached bytecode stays valid.
    """
    with open(record, encoding="utf-8") as stream:
        rows = sorted(row for row in csv.reader(stream) if row and row[0].endswith(".py") and ".." not in row[0])
    for row in rows:
        os.utime(os.path.join(SITE, row[0]), (MTIME, MTIME))
    kept = os.path.join(cache, hashlib.sha256(repr((sys.version, SITE, rows)).encode()).hexdigest())
    if os.path.exists(kept):
        with zipfile.ZipFile(kept) as archive:
            archive.extractall(SITE)
        return
    sources = [row[0] for row in rows if "/tests/" not in row[0]]
    with tempfile.NamedTemporaryFile(dir=cache, delete=False) as partial, zipfile.ZipFile(partial, "w") as archive:
        for compiled in filter(None, pool.map(_compile, sources, chunksize=16)):
            archive.write(compiled, os.path.relpath(compiled, SITE))
    os.replace(partial.name, kept)


def _rewrite_plugins(records: List[str]) -> None:
    """Run pytest once in a temporary folder, so that pytest caches the bytecode of its plug-ins.

    Otherwise pytest would rewrite the plug-ins' asserts on every test run. `records` are the paths of the installed
    packages' RECORD files.
    """
    folder = tempfile.mkdtemp()
    if any("/hypothesis-" in record for record in records):  # It is large, and its plug-in imports it late.
        with open(os.path.join(folder, "conftest.py"), "w") as stream:
            stream.write("import hypothesis.strategies\n")
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )


def main() -> None:
    """Compile every installed package, and write a .pth file that makes the project under test importable."""
    cache = sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp()
    os.makedirs(cache, exist_ok=True)
    records = glob.glob(os.path.join(SITE, "*.dist-info", "RECORD"))
    with ProcessPoolExecutor() as pool:
        for record in records:
            _compile_package(record, cache, pool)
    if any("/pytest-" in record for record in records):
        _rewrite_plugins(records)
    # The project under test is installed in /task/site, and only this file puts that folder on the import path.
    with open(os.path.join(SITE, "taskmine.pth"), "w") as stream:
        stream.write("import site; site.addsitedir('/task/site')\n")


if __name__ == "__main__":
    main()
