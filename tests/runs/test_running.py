"""Whole runs: grading and tracing episodes, resuming, caps and errors."""

import json
import signal
import subprocess
import time

import pytest

import taskmine
from tests.support.model_server import ModelServer, Refuse
from tests.support.repos import cli, command, write
from tests.support.scripted_runs import APIS, FIX, play, steps


@APIS
def test_an_episode_is_graded_and_traced(calc_set, api):
    episode, trace, requests = play(calc_set, steps(FIX), api=api)
    assert (episode.passed, episode.ended, episode.turns, episode.model_ids) == (True, "finished", 2, ("scripted-1",))
    assert (episode.usage.input_tokens, episode.usage.output_tokens, episode.usage.cost) == (200, 20, None)
    assert [step["source"] for step in trace["steps"]] == ["system", "user", "agent", "agent"]
    assert trace["steps"][2]["observation"]["results"][0]["extra"]["exit_code"] == 0
    assert "+    return a + b" in trace["extra"]["patch"]
    assert trace["extra"]["environment"] and trace["extra"]["task_digest"] and trace["extra"]["harness_digest"]
    assert len(requests[0]["tools"]) == 1
    assert "run_shell sed -i" in cli("show", episode.task, "--taskset", calc_set).stdout
    assert json.loads((calc_set / "exposures.jsonl").read_text())["to"] == f"{api}/m"


def test_oracle_and_nop_need_no_model_and_are_never_played_twice(calc_set):
    arguments = ("run", "--harness", "oracle", "--harness", "nop", "--taskset", calc_set, "--json", "--repeats")
    assert [json.loads(cli(*arguments, repeats).stdout)["played"] for repeats in (1, 1, 2)] == [2, 0, 2]
    report = json.loads(cli("report", "--taskset", calc_set, "--json").stdout)
    assert {harness["name"]: harness["pass_rate"] for harness in report["harnesses"]} == {"nop": 0, "oracle": 1}
    (comparison,) = report["comparisons"]
    assert (comparison["a"], comparison["delta"]) == ("nop", -1) and "no difference measured" in comparison["verdict"]


def test_a_killed_run_is_resumed_with_no_episode_lost_or_doubled(calc_set):
    with ModelServer(steps(FIX)) as server:
        arguments = ("run", "--model", "openai/m", "--base-url", server.url(), "--repeats", 3, "--taskset", calc_set)
        arguments += ("--harness", "base", "--harness", "with_search", "--jobs", 1)
        process = subprocess.Popen(command(*arguments))
        while len(server.requests) < 5 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
        process.wait()
        assert len(taskmine.episodes(calc_set)) == 2
        assert cli(*arguments).returncode == 0
    order = [(episode.setup.harness, episode.repeat, episode.passed) for episode in taskmine.episodes(calc_set)]
    assert order == [
        *(("with_search", 1, True), ("base", 1, True), ("base", 2, True), ("with_search", 2, True)),
        *(("with_search", 3, True), ("base", 3, True)),
    ]
    assert len(list(calc_set.glob("results/main/traces/*"))) == 6


def test_a_cap_stops_the_run_and_judges_no_episode_that_it_cut(calc_set):
    with ModelServer(steps(FIX)) as server:
        options = {"model": "openai/m", "base_url": server.url(), "repeats": 3, "jobs": 1}
        outcome = taskmine.run("base", calc_set, max_total_tokens=300, **options)
        assert (outcome.played, outcome.passed, outcome.left, outcome.tokens) == (1, 1, 2, 330)
        assert taskmine.run("base", calc_set, **options).passed == 3
        with pytest.raises(taskmine.InputError, match="needs a price"):
            taskmine.run("base", calc_set, max_cost=1, **options)


def test_a_failing_server_gives_errors_that_are_played_again(calc_set):
    with ModelServer(lambda request: 500) as server:
        arguments = ("run", "--model", "openai/m", "--base-url", server.url(), "--repeats", 1, "--taskset", calc_set)
        assert cli(*arguments).returncode == 3
        assert taskmine.report(calc_set).harnesses[0].pass_rate is None
        server.script = lambda request: Refuse(401, "Wrong key sk-a-secret-key")
        refused = cli(*arguments, OPENAI_API_KEY="sk-a-secret-key")
        assert refused.returncode == 2 and "a-secret" not in refused.stderr
        server.script = steps(FIX)
        assert cli(*arguments).returncode == 0
    assert [episode.passed for episode in taskmine.episodes(calc_set)] == [True]


def test_a_dry_run_needs_no_key_and_plays_nothing(calc_set, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    write(calc_set, {"taskmine.yaml": "budget: {max_turns: 1}\nprices: {openai/m: {input: 1, output: 1}}\n"})
    plan = taskmine.run(["base", "patch_edit", "nop"], calc_set, model="openai/m", dry_run=True)
    assert (plan.episodes, plan.most_tokens, plan.detectable) == (15, 10 * 18_192, None)
    assert plan.most_cost == pytest.approx(0.18192) and not (calc_set / "results").exists()
