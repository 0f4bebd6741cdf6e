"""Installing taskmine as users do: what the wheel holds, and that each way of installing it gives a working tool."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

import taskmine
from tests.support.model_server import ModelServer, call, turn_of
from tests.support.repos import write

ROOT = Path(__file__).parents[1]
TOUR = ROOT / "tests/support/api_tour.py"
LINKED_FOLDERS = {
    "canaries": "canaries",
    "harvest": "mining",
    "perturb": "perturb",
    "sandbox": "sandbox",
    "tasks": "tasks",
}


def run(*command, cwd=None, **variables):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A git repository with the project's files as they are now, committed or not."""
    clone = tmp_path_factory.mktemp("distribution") / "taskmine"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if name and os.path.lexists(ROOT / name):
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name, follow_symlinks=False)
    run("git", "init", cwd=clone)
    run("git", "add", "--all", cwd=clone)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "All", cwd=clone)
    return clone


@pytest.fixture(scope="module")
def sources(clone):
    """What to give an installer, for each way of installing. Asked for neither kind, uv builds from the sdist."""
    run(find_uv_bin(), "build", "--wheel", "--out-dir", clone.parent / "direct", cwd=clone)
    run(find_uv_bin(), "build", "--out-dir", clone.parent / "through-sdist", cwd=clone)
    return {
        "wheel": next((clone.parent / "direct").glob("*.whl")),
        "wheel from the sdist": next((clone.parent / "through-sdist").glob("*.whl")),
        "git URL": f"git+{clone.as_uri()}",
    }


@pytest.mark.parametrize("way", ["wheel", "wheel from the sdist"])
def test_the_wheel_holds_every_source_file_under_one_name(clone, sources, way):
    expected = set()
    for path in run("git", "ls-files", cwd=clone).splitlines():
        top, _, rest = path.partition("/")
        if top in LINKED_FOLDERS:
            expected.add(f"taskmine/{LINKED_FOLDERS[top]}/{rest}")
        elif top == "src" and not (clone / path).is_symlink():
            expected.add(rest)
    with zipfile.ZipFile(sources[way]) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_the_manual_and_the_tour_cover_every_public_name():
    manual = (ROOT / "docs/python-api.md").read_text()
    assert [name for name in taskmine.__all__ if not re.search(rf"`(taskmine\.)?{name}\b", manual)] == []
    assert set(re.findall(r"\btaskmine\.(\w+)", TOUR.read_text())) == set(taskmine.__all__)


def scripted_model(request):
    if request.get("tools") and turn_of(request) == 0:
        return call("run_shell", cmd="ls")
    return "A discount of more than the whole price makes the customer's price negative, and it should stop at nothing."


@pytest.mark.parametrize("way", ["wheel", "wheel from the sdist", "git URL"])
def test_a_program_with_modules_named_like_ours_uses_the_whole_api(sources, way, tmp_path):
    python = tmp_path / "venv/bin/python"
    run(find_uv_bin(), "venv", "--python", sys.executable, tmp_path / "venv")
    run(find_uv_bin(), "pip", "install", "--python", python, sources[way])
    run(python, ROOT / "scripts/demo_repository.py", tmp_path / "orders")
    own_modules = dict.fromkeys(("tasks.py", "runner/__init__.py", "harnesses/__init__.py"), "OWNER = 'user'")
    program = write(tmp_path / "program", {**own_modules, "main.py": TOUR.read_bytes()})
    # The tour ends by emptying its cache, so it must not have the one that the other tests share.
    variables = {"TASKMINE_CACHE": str(tmp_path / "cache"), "OPENAI_API_KEY": "made-up"}
    humaneval = os.environ.get("TASKMINE_TEST_HUMANEVAL", "").split()
    with ModelServer(scripted_model) as server:
        output = run(python, "main.py", tmp_path / "orders", server.url(), *humaneval, cwd=program, **variables)
    assert output == "user user user\n"
    assert "2 tasks" in run(python.with_name("taskmine"), "harvest", tmp_path / "orders", cwd=program, **variables)
