"""Running episodes against a scripted model."""

import pytest

import taskmine
from tests.support.model_server import ModelServer, call, turn_of

FIX = call("run_shell", cmd="sed -i 's/a - b/a + b/' calc.py")
APIS = pytest.mark.parametrize("api", ["openai", "anthropic"])


def steps(*replies):
    """A script that gives these replies in each conversation, and then stops."""
    return lambda request: [*replies, "Done."][min(turn_of(request), len(replies))]


def play(taskset, script, harness="base", api="openai", **options):
    """One episode, with its trace and the requests that the model got."""
    with ModelServer(script) as server:
        taskmine.run([harness], taskset, model=f"{api}/m", base_url=server.url(api), **{"repeats": 1, **options})
    episode = taskmine.episodes(taskset)[-1]
    return episode, taskmine.trace(episode.id, taskset), server.requests


def outputs(trace):
    return [result["content"] for step in trace["steps"] for result in step.get("observation", {}).get("results", ())]
