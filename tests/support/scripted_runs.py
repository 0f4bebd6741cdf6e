"""Running episodes against a scripted model."""

import pytest

import taskmine
from tests.support.model_server import ModelServer, call, turn_of

# Both of these solve the task of the `calc_set` fixture. The diff's line numbers are wrong on purpose.
FIX = call("run_shell", cmd="sed -i 's/a - b/a + b/' calc.py")
DIFF = "--- a/calc.py\n+++ b/calc.py\n@@ -40,2 +40,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n"
APIS = pytest.mark.parametrize("api", ["openai", "anthropic"])


def steps(*replies):
    """Return a script for a ModelServer that gives these replies in each conversation, and then says "Done."."""

    def script(request):
        turn = turn_of(request)
        return replies[turn] if turn < len(replies) else "Done."

    return script


def play(taskset, script, harness="base", api="openai", **options):
    """Play one episode against a scripted model, and return its record, its trace and the model's requests."""
    options.setdefault("repeats", 1)
    with ModelServer(script) as server:
        taskmine.run([harness], taskset, model=f"{api}/m", base_url=server.url(api), **options)
    episode = taskmine.episodes(taskset)[-1]
    return episode, taskmine.trace(episode.id, taskset), server.requests


def outputs(trace):
    """Return the text of every tool result in a trace, in order."""
    texts = []
    for step in trace["steps"]:
        texts += [result["content"] for result in step.get("observation", {}).get("results", ())]
    return texts
