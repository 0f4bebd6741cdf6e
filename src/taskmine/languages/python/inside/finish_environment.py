"""Compiles a freshly installed environment, which is read-only from then on. Its argument is a cache folder, if any.

Each release is compiled once and kept in the cache, so a further environment mostly copies.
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
    """Give the package whose RECORD file this is its bytecode, from the cache or by compiling and caching it."""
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
    """Run pytest once, so that it caches its rewritten plug-ins now instead of rewriting them on every run."""
    folder = tempfile.mkdtemp()
    if any("/hypothesis-" in record for record in records):  # It is large, and its plug-in imports it late.
        with open(os.path.join(folder, "conftest.py"), "w") as stream:
            stream.write("import hypothesis.strategies\n")
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )


def main() -> None:
    """Compile every installed package, and connect the environment to the project under test."""
    cache = sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp()
    os.makedirs(cache, exist_ok=True)
    records = glob.glob(os.path.join(SITE, "*.dist-info", "RECORD"))
    with ProcessPoolExecutor() as pool:
        for record in records:
            _compile_package(record, cache, pool)
    if any("/pytest-" in record for record in records):
        _rewrite_plugins(records)
    # The project under test is installed beside its tree, and this line is the only way to it.
    with open(os.path.join(SITE, "taskmine.pth"), "w") as stream:
        stream.write("import site; site.addsitedir('/task/site')\n")


if __name__ == "__main__":
    main()
