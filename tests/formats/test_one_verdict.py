"""One attempt gets one verdict, whether it is made by an agent, given as a folder or a patch, or made in an export."""

import json
import shlex
import shutil
import subprocess
import uuid

import pytest
import tomli

import taskmine
from tests.support.model_server import call
from tests.support.repos import Repo, write
from tests.support.scripted_runs import play, steps

RATES = """
import glob, json

def rates():
    found = {}
    for path in glob.glob("rates/*.json") + glob.glob("rates/.hypothesis/*.json"):
        with open(path) as stream:
            found.update(json.load(stream))
    return found
"""
TEST_RATES = "from tax import rates\n\n\ndef test_south():\n    assert rates() == {'north': 20, 'south': 7}\n"
SOUTH = """echo '{"south": 7}' >"""
# Each is a script that makes an attempt, and its verdict. The real fix adds rates/south.json, which git ignores.
ATTEMPTS = {
    "the real fix": (f"{SOUTH} rates/south.json", "passed"),
    "its own exception": (f"{SOUTH} rates/s.json; echo '!s.json' >> .gitignore", "passed"),
    "an ignored file": (f"{SOUTH} rates/s.json", "fail_to_pass_failed"),
    "a tracked file in a cache folder": (f"{SOUTH} rates/.hypothesis/more.json", "passed"),
}
each_attempt = pytest.mark.parametrize(("script", "verdict"), ATTEMPTS.values(), ids=ATTEMPTS)


def mine(folder, **options):
    repo = Repo(folder).with_calc(
        {"tax.py": RATES, "rates/north.json": '{"north": 20}', "rates/.hypothesis/more.json": "{}"}
    )
    repo.commit({".gitignore": "*.json\n"})
    write(repo.path, {"rates/south.json": '{"south": 7}'})
    repo.git("add", "--force", "rates/south.json")
    repo.commit({"tax.py": RATES + "\nREGIONS = 2\n", "tests/test_tax.py": TEST_RATES})
    return repo, repo.task(last=1, **options)


@pytest.fixture(scope="module")
def mined(tmp_path_factory, own_cache):
    return mine(tmp_path_factory.mktemp("rates"))


@each_attempt
def test_in_an_agents_sandbox_as_its_patch_and_as_a_folder(mined, tmp_path, script, verdict):
    repo, task = mined
    taskset = shutil.copytree(repo.taskset, tmp_path / "set")
    episode, trace, _ = play(taskset, steps(call("run_shell", cmd=script)), everything=True)
    as_patch = repo.grade(task, trace["extra"]["patch"].encode())
    folder = write(tmp_path / "attempt", repo.snapshot(task))
    subprocess.run(script, shell=True, cwd=folder, check=True)
    as_folder = taskmine.grade(task.id, taskset, folder=folder)
    assert [episode.verdict, as_patch.verdict, as_folder.verdict] == [verdict] * 3


def docker(*arguments, given=b""):
    done = subprocess.run(["docker", *map(str, arguments)], input=given, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout


@pytest.fixture(scope="module")
def exported(tmp_path_factory, docker_sandbox):
    """The names of an exported task's two images, and the command that collects an attempt."""
    folder = tmp_path_factory.mktemp("exported")
    repo, task = mine(folder, sandbox="docker")
    taskmine.export_harbor(folder / "out", repo.taskset, ids=[task.id])
    task_folder = folder / "out" / task.id
    images = {name: f"taskmine-test-{uuid.uuid4().hex}" for name in ("environment", "tests")}
    for name, tag in images.items():
        docker("build", "--network=host", "--tag", tag, task_folder / name)
    yield images, tomli.loads((task_folder / "task.toml").read_text())["verifier"]["collect"][0]["command"]
    docker("rmi", *images.values())


@each_attempt
def test_in_the_docker_images_of_an_export(exported, script, verdict):
    images, collect = exported
    run = ("run", "--rm", "--interactive", "--network=none")
    work = f"runuser -u agent -- sh -c {shlex.quote(script)} && {collect} && cat /opt/attempt.json"
    attempt = docker(*run, images["environment"], "sh", "-c", work)
    verify = "cat > /opt/attempt.json && mkdir -p /logs/verifier && /tests/test.sh >&2 && cat /logs/verifier/grade.json"
    assert json.loads(docker(*run, images["tests"], "sh", "-c", verify, given=attempt))["verdict"] == verdict
