"""Episode records, as runs would have left them."""

from itertools import count

from taskmine.core.agent_settings import Budget
from taskmine.tasks.records.episodes import AgentSetup, Episode

_NUMBERS = count()
VARIABLES = {"system_prompt": "minimal", "tools": "shell"}


def episode(harness, task, passed, model="openai/m", variables=VARIABLES, **fields):
    number = next(_NUMBERS)
    usual = {"run": "main", "task_version": "1", "budget": Budget(), "repeat": 1, "ended": "finished"}
    usual |= {"started": f"2027-01-01T00:00:00.{number:06}", "verdict": "passed" if passed else "fail_to_pass_failed"}
    setup = AgentSetup(harness=harness, model=model, variables=variables)
    return Episode(id=f"e{number}", task=task, passed=passed, setup=setup, **usual | fields)


def results(harness, outcomes, **fields):
    """`outcomes` has a word for each task, and in it 1, 0 or E for each repeat."""
    marks = {"1": True, "0": False, "E": None}
    return [
        episode(harness, f"task-{at}", marks[mark], **fields)
        for at, word in enumerate(outcomes.split())
        for mark in word
    ]
