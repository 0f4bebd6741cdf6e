"""Installs the project in the current folder by calling its build back end, inside a sandbox with no network.

The program's only argument is the path of job.json, which names the back end and a `site` folder. Files that would
normally go to site-packages are written to that folder. Compiled extensions and generated files stay among the
project's source files.
"""

import configparser
import glob
import importlib
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from typing import Any, Dict

_SCRIPT = "#!{python}\nimport sys\nimport {module}\nif __name__ == '__main__':\n    sys.exit({module}.{function}())\n"


def _import_backend(job: Dict[str, Any]) -> Any:
    """Import and return the build back end named by `job["backend"]`, such as `setuptools.build_meta`.

    As PEP 517 describes, the folders in `job["backend_path"]` are first put at the front of `sys.path`.
    """
    sys.path[:1] = [os.path.abspath(path) for path in job["backend_path"]]
    module, _, attributes = job["backend"].partition(":")
    backend = importlib.import_module(module)
    for name in filter(None, attributes.split(".")):
        backend = getattr(backend, name)
    return backend


def _write_scripts(site: str, python: str) -> None:
    """Write the command-line scripts of the project installed in the folder `site` into `site/bin`, as pip would.

    `python` is the interpreter's path for each script's `#!` line.
    """
    entry_points = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False)
    entry_points.optionxform = str  # type: ignore[method-assign,assignment]
    entry_points.read(glob.glob(site + "/*.dist-info/entry_points.txt"), encoding="utf-8")
    os.makedirs(site + "/bin", exist_ok=True)
    scripts = {}
    if "console_scripts" in entry_points:
        for name, target in entry_points.items("console_scripts"):
            module, _, function = target.split("[")[0].replace(" ", "").partition(":")
            scripts[name] = _SCRIPT.format(python=python, module=module, function=function).encode()
    for path in glob.glob(site + "/*.data/scripts/*"):
        with open(path, "rb") as source:
            scripts[os.path.basename(path)] = source.read().replace(b"#!python", b"#!" + python.encode(), 1)
    for name, script in scripts.items():
        with open(os.open(os.path.join(site, "bin", name), os.O_WRONLY | os.O_CREAT, 0o755), "wb") as stream:
            stream.write(script)


def _build_without_editable_wheel(backend: Any, site: str) -> None:
    """Build the project in the current folder with a back end that is too old to make editable wheels.

    This writes the project's metadata into the folder `site`, and compiles any extensions in place. It does not make
    the code importable: the source folders are put on the import path later, when the tests run.
    """
    backend.prepare_metadata_for_build_wheel(site)
    if os.path.exists("setup.py"):
        start = "import runpy, setuptools; runpy.run_path('setup.py', run_name='__main__')"
        scratch = ["--build-temp", tempfile.mkdtemp(), "--build-lib", tempfile.mkdtemp()]
        subprocess.check_call([sys.executable, "-c", start, "build_ext", "--inplace"] + scratch)


def main() -> None:
    """Install the project in the current folder, following the job.json file that the command line names.

    If `ask` is true in job.json, nothing is installed. Instead, the names of any further packages that the build needs
    are written to `requires.json`, in the job's `site` folder.
    """
    with open(sys.argv[1]) as stream:
        job = json.load(stream)
    site = job["site"]
    backend = _import_backend(job)
    os.makedirs(site, exist_ok=True)
    editable = hasattr(backend, "build_editable")
    if job["ask"]:
        ask = getattr(backend, "get_requires_for_build_" + ("editable" if editable else "wheel"), list)
        with open(os.path.join(site, "requires.json"), "w") as answer:
            json.dump(list(ask()), answer)
        return
    if editable:
        folder = tempfile.mkdtemp()
        with zipfile.ZipFile(os.path.join(folder, backend.build_editable(folder))) as wheel:
            wheel.extractall(site)
    else:
        _build_without_editable_wheel(backend, site)
    _write_scripts(site, job["python"])


if __name__ == "__main__":
    main()
