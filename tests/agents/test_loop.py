"""The built-in agent loop: its budget, its context and its feedback."""

import json
import time

import pytest

from tests.support.model_server import Refuse, Say, call
from tests.support.repos import ADD, DOUBLE, cli, write
from tests.support.scripted_runs import FIX, outputs, play, steps


@pytest.mark.parametrize(
    ("limit", "ended", "turns"), [({"max_turns": [3]}, "turns", 3), ({"max_tokens": 200}, "tokens", 2)]
)
def test_the_budget_ends_a_loop_and_its_work_is_still_graded(calc_set, limit, ended, turns):
    episode, _, requests = play(calc_set, lambda request: FIX, **limit)
    assert (episode.ended, episode.turns, episode.passed, len(requests)) == (ended, turns, True, turns)
    assert requests[-1]["max_completion_tokens"] == (90 if ended == "tokens" else 8192)


def test_the_budget_binds_a_server_that_gives_no_counts(calc_set):
    episode, _, _ = play(calc_set, lambda request: Say(calls=FIX.calls, usage=None), max_tokens=1000)
    assert (episode.ended, episode.usage.input_tokens) == ("tokens", None)
    assert "not collected" in cli("report", "--taskset", calc_set).stdout


def test_wall_time_ends_a_call_that_is_never_answered(calc_set):
    episode, _, _ = play(calc_set, lambda request: time.sleep(600), wall_seconds=1)
    assert (episode.ended, episode.passed, episode.usage.input_tokens) == ("time", False, None)


def test_wall_time_ends_a_command_but_not_a_wait_on_the_provider(calc_set):
    episode, trace, _ = play(calc_set, steps(call("run_shell", cmd="sleep 600")), wall_seconds=3)
    assert (episode.ended, outputs(trace)) == ("time", ["\n[stopped at the time limit]"])
    refusals = [Refuse(429, wait_ms=3200), 500, 529]
    episode, _, _ = play(
        calc_set, lambda r: refusals.pop(0) if refusals else steps(FIX)(r), wall_seconds=3, name="second"
    )
    assert (episode.ended, episode.passed, episode.turns) == ("finished", True, 2)


@pytest.mark.parametrize(
    ("context", "ended"), [("keep_all", "context"), ("truncate", "finished"), ("summarise", "finished")]
)
def test_context_overflow(calc_set, context, ended):
    write(calc_set, {"taskmine.yaml": f"harnesses:\n  mine: {{context: {context}}}\n"})
    plan = [
        call("run_shell", cmd="echo first"),
        call("run_shell", cmd="echo second"),
        Refuse(400, "prompt is too long"),
    ]
    if context == "summarise":
        plan.append("I echoed.")
    plan += [FIX, "Done."]
    episode, _, requests = play(calc_set, lambda request: plan.pop(0), "mine", "anthropic")
    assert (episode.ended, episode.passed) == (ended, ended == "finished")
    last = json.dumps(requests[-1])
    assert ("echo first" in last, "echo second" in last, "I echoed." in last) == (
        context == "keep_all",
        True,
        context == "summarise",
    )


@pytest.mark.parametrize(
    ("feedback", "names", "message"), [("none", False, False), ("test_names", True, False), ("tracebacks", True, True)]
)
def test_feedback_comes_from_the_visible_tests_alone(calc_set, feedback, names, message):
    write(calc_set, {"taskmine.yaml": f"harnesses:\n  mine: {{feedback: {feedback}, retries: 1}}\n"})
    episode, _, requests = play(
        calc_set, steps(call("run_shell", cmd="sed -i 's/2 [*]/3 */' calc.py"), "Done."), "mine"
    )
    feedback_text = requests[-1]["messages"][-1]["content"]
    assert (DOUBLE in feedback_text, "6 == 4" in feedback_text, ADD in feedback_text, episode.turns) == (
        names,
        message,
        False,
        3,
    )
