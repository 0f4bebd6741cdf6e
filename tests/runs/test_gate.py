"""The regression gate, which compares a new run with a stored one."""

import json

import taskmine
from tests.support.model_server import ModelServer
from tests.support.repos import cli, write
from tests.support.scripted_runs import FIX, steps


def test_the_gate_sees_a_drop_and_says_how_small_a_one_it_could(six_tasks):
    with ModelServer(steps(FIX)) as server:
        model = ("--base-url", server.url(), "--taskset", six_tasks, "--repeats", 1)
        assert cli("run", "--model", "openai/m", *model).returncode == 0
        steady = cli("gate", "--against", "main", *model)
        assert steady.returncode == 0 and "No drop measured" in steady.stdout and "can see a drop of" in steady.stdout
        assert "needs 6 tasks" in cli("gate", "--against", "main", "--size", 5, *model).stderr
        server.script = steps()
        dropped = cli("gate", "--against", "main", "--json", *model)
        assert (dropped.returncode, json.loads(dropped.stdout)["comparison"]["delta"]) == (1, -1)
    assert [result.episodes for result in taskmine.report(six_tasks).harnesses] == [6]
    write(six_tasks, {"candidates.tsv": "id\tdecision\ncopy-0\tdrop\n"})
    taskmine.curate(six_tasks)
    assert taskmine.report(six_tasks).harnesses[0].tasks == 5
