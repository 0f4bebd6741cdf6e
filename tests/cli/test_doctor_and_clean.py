"""The commands that look after the machine: `taskmine doctor` and `taskmine clean`."""

import json
import subprocess

import pytest

from taskmine.sandbox.backends.bubblewrap import explain_refusal
from tests.support.repos import cli, command, write


def test_where_user_namespaces_are_forbidden_the_cure_is_named(bubblewrap, tmp_path):
    forbidding = ["bwrap", "--unshare-user", "--disable-userns", "--dev-bind", "/", "/"]
    if subprocess.run([*forbidding, "true"], capture_output=True).returncode:
        pytest.skip("this bubblewrap cannot forbid user namespaces")
    done = subprocess.run([*forbidding, *command("doctor")], capture_output=True, text=True)
    assert (done.returncode, "sudo sysctl -w" in done.stdout) == (3, True)
    switch = write(tmp_path, {"apparmor": "1\n"}) / "apparmor"
    assert "apparmor_restrict_unprivileged_userns=0" in explain_refusal("setting up uid map: Permission denied", switch)


def test_without_its_base_image_docker_gives_way_to_bubblewrap(docker_sandbox, bubblewrap):
    done = cli("doctor", TASKMINE_SANDBOX="", TASKMINE_IMAGE="127.0.0.1:1/absent:{python}")
    assert (done.returncode, "sandbox: bubblewrap" in done.stdout) == (0, True)
    assert "cannot be had" in done.stderr
    assert "so bubblewrap is the sandbox" in done.stderr


def test_doctor_tries_a_commit_and_leaves_no_task_set(calc):
    calc.fix()
    done = cli("doctor", calc.path, "--json", "--taskset", calc.taskset)
    assert [(check["name"], check["ok"]) for check in json.loads(done.stdout)["checks"]] == [
        ("git", True), ("sandbox", True), ("index", True), ("repository", True),
    ]  # fmt: skip
    assert not calc.taskset.exists()


def test_clean_frees_only_our_caches(tmp_path):
    write(tmp_path, {"taskmine/logs/a": "12345", "theirs": "kept"})
    assert json.loads(cli("clean", "--json", TASKMINE_CACHE=str(tmp_path)).stdout) == {"freed_bytes": 5}
    assert [path.name for path in tmp_path.iterdir()] == ["theirs"]
