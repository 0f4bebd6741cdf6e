"""The Pythons of the host that bubblewrap can use."""

import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.repos import cli
from tests.support.requirements import unavailable


@pytest.mark.parametrize("temporary_folder", ["/tmp", "/var/tmp"])
def test_a_python_may_be_installed_where_the_sandbox_keeps_its_temporary_files(calc, bubblewrap, temporary_folder):
    system_python = Path("/usr/bin/python3").resolve()
    version = system_python.name.removeprefix("python")
    if not Path(f"/usr/lib/python{version}/os.py").exists():
        unavailable("the system has no Python in /usr")
    calc.fix()
    calc.settings(f"python: {version}")
    with tempfile.TemporaryDirectory(dir=temporary_folder) as pyenv_root:
        prefix = Path(pyenv_root, "versions", version)
        (prefix / "bin").mkdir(parents=True)
        shutil.copy(system_python, prefix / "bin")
        (prefix / "lib").symlink_to("/usr/lib")
        done = cli("harvest", calc.path, "--taskset", calc.taskset, "--sandbox", "bubblewrap", PYENV_ROOT=pyenv_root)
    assert "1 task (1 ready" in done.stdout, done.stderr
