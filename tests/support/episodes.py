"""Episode records like those that real runs leave, for testing reports and audits without running anything."""

from itertools import count

from taskmine.core.agent_settings import Budget
from taskmine.tasks.records.episodes import AgentSetup, Episode

VARIABLES = {"system_prompt": "minimal", "tools": "shell"}
_PASSED_BY_MARK = {"1": True, "0": False, "E": None}
_NUMBERS = count()


def episode(harness, task, passed, model="openai/m", variables=VARIABLES, **fields):
    """Return an episode that started after every one made before it. `fields` override its other fields."""
    number = next(_NUMBERS)
    defaults = {
        "run": "main",
        "task_version": "1",
        "budget": Budget(),
        "repeat": 1,
        "ended": "finished",
        "started": f"2027-01-01T00:00:00.{number:06}",
        "verdict": "passed" if passed else "fail_to_pass_failed",
    }
    setup = AgentSetup(harness=harness, model=model, variables=variables)
    return Episode(id=f"e{number}", task=task, passed=passed, setup=setup, **(defaults | fields))


def results(harness, outcomes, **fields):
    """Return a harness's episodes on the tasks `task-0`, `task-1` and so on.

    `outcomes` has a word for each task, with a mark for each repeat: 1 for a pass, 0 for a failure and E for an error
    of taskmine's. So "11 0E" is two passes on `task-0`, then a failure and an error on `task-1`.
    """
    episodes = []
    for number, marks in enumerate(outcomes.split()):
        for mark in marks:
            episodes.append(episode(harness, f"task-{number}", _PASSED_BY_MARK[mark], **fields))
    return episodes
