"""Installs a project from its own tree, offline, by calling its build back end. Its one argument is the job file.

What would go to site-packages goes to the job's `site` folder. Compiled and generated files stay in the tree.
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


def _backend(job: Dict[str, Any]) -> Any:
    sys.path[:1] = [os.path.abspath(path) for path in job["backend_path"]]
    module, _, attributes = job["backend"].partition(":")
    backend = importlib.import_module(module)
    for name in filter(None, attributes.split(".")):
        backend = getattr(backend, name)
    return backend


def _write_scripts(site: str, python: str) -> None:
    entry_points = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False)
    entry_points.optionxform = str  # type: ignore[method-assign,assignment]
    entry_points.read(glob.glob(site + "/*.dist-info/entry_points.txt"), encoding="utf-8")
    os.makedirs(site + "/bin", exist_ok=True)
    scripts = {}
    for name, target in entry_points.items("console_scripts") if "console_scripts" in entry_points else ():
        module, _, function = target.split("[")[0].replace(" ", "").partition(":")
        scripts[name] = _SCRIPT.format(python=python, module=module, function=function).encode()
    for path in glob.glob(site + "/*.data/scripts/*"):
        with open(path, "rb") as source:
            scripts[os.path.basename(path)] = source.read().replace(b"#!python", b"#!" + python.encode(), 1)
    for name, script in scripts.items():
        with open(os.open(os.path.join(site, "bin", name), os.O_WRONLY | os.O_CREAT, 0o755), "wb") as stream:
            stream.write(script)


def main() -> None:
    with open(sys.argv[1]) as stream:
        job = json.load(stream)
    site, backend = job["site"], _backend(job)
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
    else:  # a build tool from before editable wheels: the import roots make the code importable
        backend.prepare_metadata_for_build_wheel(site)
        if os.path.exists("setup.py"):
            start = "import runpy, setuptools; runpy.run_path('setup.py', run_name='__main__')"
            scratch = ["--build-temp", tempfile.mkdtemp(), "--build-lib", tempfile.mkdtemp()]
            subprocess.check_call([sys.executable, "-c", start, "build_ext", "--inplace"] + scratch)
    _write_scripts(site, job["python"])


if __name__ == "__main__":
    main()
