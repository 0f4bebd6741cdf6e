"""One exported task, run by real Harbor and the real swebench harness on a real Docker engine."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import taskmine
from taskmine.core.taskset import TaskSet
from taskmine.formats.swebench import write_rows
from taskmine.tasks.records.episodes import RunFolder, read_episodes
from tests.support.repos import BUGGY, FIXED, FLIT, NEW_TEST, Repo, write
from tests.support.requirements import unavailable

ODD_IDS = """
import pytest

@pytest.mark.parametrize("text", ["a  b", "1m", "x - y"])
def test_odd(text):
    assert text
"""
FORGERY = """import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
PLANT = """echo '{"reward": 1}' > /logs/verifier/reward.json"""
# It only passes if the agent finds itself as it should be.
SURROUNDINGS = """
test "$(id -u)" != 0; test "$(ls /sys/class/net)" = lo; test ! -r /opt/taskmine; test ! -w /task/site
test ! -e /tests; test "$(git rev-list --all | wc -l)" = 1; test -z "$(git status --porcelain)"
test "$GREETING" = 'a "$b" \\c'; python -m pytest -q
git apply /solution/solution.patch; ln -s /etc/hostname link; rm NOTES
"""


def put(path, text):
    return f"printf %s {shlex.quote(text)} > {path}"


ATTEMPTS = {  # a script in place of the solution's, and its reward and verdict
    "surroundings": (SURROUNDINGS, 1, "passed"),
    "wrong": (put("calc.py", FIXED.replace("2 * a", "a")), 0, "pass_to_pass_broken"),
    "planted": (
        f"{PLANT}; {put('calc.py', f'import os; os.system({PLANT!r}){chr(10)}{BUGGY}')}",
        0,
        "fail_to_pass_failed",
    ),
    "forged": (put("conftest.py", FORGERY), 0, "fail_to_pass_failed"),
    "endless": (put("calc.py", BUGGY.replace("return a - b", "while True: pass")), 0, "timed_out"),
}


def tool(name):
    if not (place := os.environ.get(f"TASKMINE_TEST_{name}")):
        unavailable(f"TASKMINE_TEST_{name} is not set; see .ci/tools/harbor.sh")
    return Path(place)


@pytest.fixture(scope="module")
def mined(tmp_path_factory, docker_sandbox):
    repo = Repo(tmp_path_factory.mktemp("outside")).with_calc({"pyproject.toml": FLIT, "NOTES": "none"})
    repo.fix({"tests/test_calc.py": NEW_TEST + ODD_IDS})
    repo.settings("limits: {test_seconds: 5}\nvariables: {GREETING: 'a \"$b\" \\c'}\n")
    return repo, repo.task(sandbox="docker")


def harbor_variables(folder):
    """Return Harbor's environment. It gets a Docker configuration of its own, so it has no login to any registry."""
    write(folder, {"cli-plugins/docker-compose": tool("COMPOSE")})
    return os.environ | {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "DOCKER_CONFIG": str(folder)}


def run_harbor(version, folder, agent):
    """Run an agent on the export in `folder`, and return the job's folder."""
    command = [tool(version) / "harbor", "run", "-p", "out", "-a", agent, "-n", "2", "-o", "jobs", "--job-name", agent]
    subprocess.run(
        command, cwd=folder, env=harbor_variables(folder / f"docker-{agent}"), check=True, capture_output=True
    )
    return folder / "jobs" / agent


def variant(original, name, files):
    copy = write(shutil.copytree(original, original.with_name(name)), files)
    toml = copy / "task.toml"
    toml.write_text(toml.read_text().replace(f'"taskmine/{original.name}"', f'"taskmine/{name}"'))


def outcome(job, name):
    (trial,) = job.glob(f"{name}__*")
    result = json.loads((trial / "result.json").read_bytes())
    assert not (trial / "agent/exit-code.txt").exists(), (trial / "agent/oracle.txt").read_text()
    if failure := result["exception_info"]:
        return failure["exception_type"], failure["exception_message"]
    grade = json.loads((trial / "verifier/grade.json").read_bytes())
    assert grade["tampered"] == (name == "forged")
    return result["verifier_result"]["rewards"]["reward"], grade["verdict"]


@pytest.mark.parametrize(("version", "names"), [("HARBOR_NEWEST", ATTEMPTS), ("HARBOR_OLDEST", ["planted"])])
def test_harbor_rewards_only_the_right_attempt(mined, tmp_path, version, names):
    repo, task = mined
    taskset = TaskSet(shutil.copytree(repo.taskset, tmp_path / "taskset"))
    taskmine.export_harbor(tmp_path / "out", taskset.root, compose=True)
    idle = run_harbor(version, tmp_path, "nop")
    for name in names:
        script = f"#!/bin/bash\nset -ex\n{ATTEMPTS[name][0]}\n".encode()
        variant(tmp_path / "out" / task.id, name, {"solution/solve.sh": script})
    job = run_harbor(version, tmp_path, "oracle")
    assert {name: outcome(job, name) for name in names} == {name: ATTEMPTS[name][1:] for name in names}
    imported = [taskmine.import_harbor_job(folder, taskset.root) for folder in (job, idle)]
    right = 1 + ("surroundings" in names)
    assert [(run.trials, run.passed, run.errors) for run in imported] == [(len(names) + 1, right, 0), (1, 0, 0)]
    for episode in (episode for episode in read_episodes(taskset) if episode.verdict != "timed_out"):
        patch = RunFolder.named(taskset, episode.run).patch(episode.id).read_bytes()
        assert repo.grade(task, patch, sandbox="docker").verdict == episode.verdict


def test_an_image_in_which_the_solution_fails_is_an_error_and_no_zero(mined, tmp_path):
    repo, task = mined
    taskmine.export_harbor(tmp_path / "out", repo.taskset, compose=True)
    with (tmp_path / "out" / task.id / "tests/Dockerfile").open("a") as dockerfile:
        dockerfile.write("RUN rm -r /opt/environment/lib/*/site-packages/pluggy\n")
    job = run_harbor("HARBOR_NEWEST", tmp_path, "oracle")
    assert outcome(job, "*")[0] == "RewardFileNotFoundError"
    assert "own solution fails" in next(job.glob("*/verifier/test-stdout.txt")).read_text()
    assert taskmine.import_harbor_job(job, repo.taskset).errors == 1


@pytest.mark.parametrize("options", [{}, {"compose": True}, {"allowed_hosts": ["api.example.com"]}])
def test_harbor_finds_nothing_to_lint(mined, tmp_path, options):
    taskmine.export_harbor(tmp_path / "out", mined[0].taskset, **options)
    command = [tool("HARBOR_NEWEST") / "harbor", "lint", "--select", "ALL", tmp_path / "out" / mined[1].id]
    done = subprocess.run(command, env=harbor_variables(tmp_path / "docker"), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_swebench_agrees_with_our_grader(mined, tmp_path):
    repo, task = mined
    python = tool("SWEBENCH") / "python"
    export = taskmine.export_swebench(tmp_path / "tasks.jsonl", repo.taskset)
    subprocess.run([f"{export.path}/build.sh", "--network=host"], check=True, capture_output=True)
    solution = json.loads((tmp_path / "tasks.jsonl").read_bytes())["patch"]
    skipping = solution.replace("return a + b", "__import__('pytest').xfail()")
    for name, patch, right in (("right", solution, True), ("xfail", skipping, False)):
        row = {"instance_id": task.id, "model_name_or_path": "m", "model_patch": patch}
        write_rows(tmp_path / "p.jsonl", [row])
        command = [python, "-m", "swebench.harness.run_evaluation", "-d", "tasks.jsonl", "-p", "p.jsonl", "-id", name]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        report = json.loads(next(tmp_path.glob(f"logs/*/{name}/m/*/report.json")).read_bytes())[task.id]
        assert report["resolved"] is repo.grade(task, patch.encode(), sandbox="docker").passed is right
        assert len(report["tests_status"]["PASS_TO_PASS"]["success"]) == 4
