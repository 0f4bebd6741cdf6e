"""What an agent can see and do in its sandbox, and which of its files are graded."""

import json
import socket

import pytest

import taskmine
from tests.support.model_server import call
from tests.support.scripted_runs import FIX, outputs, play, steps


def test_an_agent_finds_one_commit_and_nothing_hidden(calc_set, sandbox, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-real-key-of-the-user")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        looks = (
            "grep -rlE 'test_ad[d]|a [+] b|the-real-ke[y]' /task /tmp /opt/environment/pyvenv.cfg; env | grep -c KEY",
            f"python -c 'import socket as s; print(s.if_nameindex(), s.socket().connect_ex({listener.getsockname()}) > 0)'".replace(
                "'127.0.0.1'", '"127.0.0.1"'
            ),
            "ls .git/refs/heads; command -v git >/dev/null || exit 0; git status --short; test $(git rev-list --all | wc -l) = 1",
        )
        script = steps(*(call("run_shell", cmd=look) for look in looks))
        _, trace, _ = play(calc_set, script, sandbox=sandbox.backend.name)
    assert outputs(trace) == ["0\n\n[exit code 1]", "[(1, 'lo')] True\n\n[exit code 0]", "main\n\n[exit code 0]"]
    assert trace["extra"]["patch"] == "" and "real-key" not in json.dumps(trace)


def test_the_patch_has_new_and_removed_files_but_no_caches(calc_set):
    work = "python -m pytest -q; echo 1 > new.txt; rm tests/test_calc.py; printf '\\0\\377' > blob; python -m venv --without-pip .venv"
    episode, _, _ = play(calc_set, steps(FIX, call("run_shell", cmd=work)))
    patch = (calc_set / "results/main/patches" / f"{episode.id}.patch").read_bytes()
    assert [line.split()[-1] for line in patch.decode().splitlines() if line.startswith("diff")] == [
        *("b/blob", "b/calc.py", "b/new.txt", "b/tests/test_calc.py")
    ]
    assert episode.passed and taskmine.grade(episode.task, calc_set, patch=patch).passed


@pytest.mark.parametrize(
    "wreck", ["rm -rf /task/repo", "chmod 000 . /task", "kill -9 -1", "echo " + "x" * 300_000, "\0\ud800"], ids=range(5)
)
def test_an_agent_that_wrecks_its_sandbox_fails_and_is_no_error_of_ours(calc_set, wreck):
    episode, _, _ = play(calc_set, steps(call("run_shell", cmd=wreck), call("run_shell", cmd="ls")))
    assert (episode.passed, episode.ended) == (False, "finished")


def test_a_service_stays_up_for_the_agent_and_its_files_stay_out(calc):
    calc.settings(
        "prepare: echo 1 > made.txt\nservice: (while :; do sleep 0.02; echo >> /tmp/beat; done) >/dev/null 2>&1 &\n"
    )
    calc.fix()
    calc.harvest()
    beat = call("run_shell", cmd="(sleep 99 &); rm -f /tmp/beat; sleep 0.5; echo 2 > made.txt; ls /tmp/beat")
    strays = call("run_shell", cmd="cat /proc/[0-9]*/cmdline 2>&1 | tr '\\0' ' ' | grep -c 'sleep 9[9]'")
    _, trace, _ = play(calc.taskset, steps(beat, beat, strays))
    assert [text.split()[0] for text in outputs(trace)] == ["/tmp/beat", "/tmp/beat", "0"]
    assert trace["extra"]["patch"] == ""
