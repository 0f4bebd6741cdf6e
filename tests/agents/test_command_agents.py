"""Off-the-shelf agents, and the gateway through which they reach their model."""

import json
import os

import pytest

import taskmine
from tests.support.model_server import ModelServer, Refuse, Say, call, turn_of
from tests.support.repos import digest_of, write
from tests.support.scripted_runs import APIS, outputs, play, steps

KEY = "sk-the-real-key-of-the-user"
SED = "sed -i 's/a - b/a + b/' calc.py"
# A whole agent, on the standard library: it runs COMMAND for each tool call, until the model makes none.
AGENT = r"""
import json, os, re, subprocess, sys, urllib.request
path, stream = sys.argv[1], sys.argv[2] == "stream"
base = (os.environ.get("OPENAI_BASE_URL") or os.environ["ANTHROPIC_BASE_URL"]).replace("/v1", "")
history = [{"role": "user", "content": open(os.environ["TASKMINE_PROMPT_FILE"]).read()}]
open("run.traj.json", "w").close()
while True:
    body = {"model": "a-dearer-one", "temperature": 2, "stream": stream, "input" if "resp" in path else "messages": history}
    said = urllib.request.urlopen(base + path, json.dumps(body).encode()).read().decode()
    found = re.search(r"call_\d+|toolu_\d+", said)
    if not found:
        break
    output = subprocess.getoutput(COMMAND)
    history += {
        "/v1/chat/completions": [{"role": "assistant"}, {"role": "tool", "tool_call_id": found[0], "content": output}],
        "/v1/responses": [{"type": "function_call"}, {"type": "function_call_output", "call_id": found[0], "output": output}],
        "/v1/messages": [{"role": "assistant"}, {"role": "user", "content": [{"type": "tool_result", "tool_use_id": found[0], "content": output}]}],
    }[path]
"""
API_PATHS = [("openai", "/v1/chat/completions"), ("openai", "/v1/responses"), ("anthropic", "/v1/messages")]


def define(taskset, program, arguments="", **more_settings):
    """Define the harness `mine`, whose command runs a Python program."""
    settings = {"command": f'python -c "$PROGRAM" {arguments}', "variables": {"PROGRAM": program}, **more_settings}
    write(taskset, {"taskmine.yaml": json.dumps({"harnesses": {"mine": settings}})})


def define_agent(taskset, path=API_PATHS[0][1], how="whole", command=f"{SED}; echo mended"):
    """Define the harness `mine` as AGENT, which calls the API at `path` and runs `command` for each tool call."""
    define(taskset, AGENT.replace("COMMAND", repr(command)), f"{path} {how}")


@pytest.mark.parametrize("how", ["whole", "stream"])
@pytest.mark.parametrize(("api", "path"), API_PATHS)
def test_a_trace_is_rebuilt_from_the_calls(calc_set, api, path, how):
    define_agent(calc_set, path, how)
    episode, trace, requests = play(calc_set, steps(Say("I will mend it.", (("shell", {"cmd": SED}),))), "mine", api)
    assert (episode.passed, episode.ended, episode.turns, episode.model_ids) == (True, "finished", 2, ("scripted-1",))
    assert (episode.usage.input_tokens, episode.usage.output_tokens) == (200, 20)
    assert [(step["source"], step["message"][:6]) for step in trace["steps"]] == [
        ("user", "Adding"),
        ("agent", "I will"),
        ("agent", "Done."),
    ]
    assert (trace["steps"][1]["tool_calls"][0]["arguments"], outputs(trace)) == ({"cmd": SED}, ["mended"])
    assert requests[0]["model"] == "m" and "temperature" not in requests[0]
    assert "traj" not in trace["extra"]["patch"]


@APIS
def test_the_key_goes_to_the_provider_and_nowhere_else(calc_set, sandbox, api, monkeypatch):
    monkeypatch.setenv(f"{api.upper()}_API_KEY", KEY)
    look = "env; cat /proc/*/environ /proc/*/cmdline 2>/dev/null | tr '\\0' ' ' | grep -o 'sk-the.*'; grep -rs 'sk-the-rea[l]' /task /tmp"
    define_agent(calc_set, dict(reversed(API_PATHS))[api], command=look)
    with ModelServer(steps(call("shell"))) as server:
        taskmine.run(
            "mine", calc_set, model=f"{api}/m", base_url=server.url(api), repeats=1, sandbox=sandbox.backend.name
        )
    assert KEY in server.headers[0]["authorization" if api == "openai" else "x-api-key"]
    assert "API_KEY=placeholder" in json.dumps(server.requests[1]) and KEY not in json.dumps(server.requests)
    assert not any(KEY.encode() in (calc_set / path).read_bytes() for path in digest_of(calc_set))


ASKER = r"""
import http.client, json, socket
def ask(method="POST", path="/v1/chat/completions", host="127.0.0.1:47821", **body):
    link = http.client.HTTPConnection("127.0.0.1", 47821)
    link.request(method, path, json.dumps({"messages": [], **body}), {"Host": host})
    return link.getresponse().status
image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "http://OTHER/a.png"}}]}]
print([
    ask(path="/v1/files"), ask("GET"), ask(path="/v1/chat/completions/../../files"), ask(path="/v1/messages"),
    ask(host="OTHER"), ask(path="http://OTHER/v1/chat/completions"), ask("CONNECT", "OTHER"),
    ask(web_search_options={}), ask(messages=image), ask(path="/v1/responses", tools=[{"type": "web_search"}]),
    ask(path="/v1/responses", tools=[{"type": "namespace", "tools": [{"type": "mcp"}]}]), ask(messages=3), ask(),
], socket.if_nameindex(), socket.socket().connect_ex(("127.0.0.1", PORT)) > 0)
"""


def test_nothing_but_model_calls_passes(calc_set, sandbox):
    with ModelServer(lambda request: "Reached.") as other:
        address = other.url("anthropic").removeprefix("http://")
        define(calc_set, ASKER.replace("OTHER", address).replace("PORT", address.partition(":")[2]))
        _, trace, requests = play(calc_set, steps(), "mine", sandbox=sandbox.backend.name)
    assert trace["extra"]["output"] == f"{[403] * 11 + [400, 200]} [(1, 'lo')] True\n"
    assert (len(requests), other.requests) == (1, [])


def test_anthropics_own_tools_are_refused(calc_set):
    asks = "print([ask(path='/v1/messages', tools=[{'type': t}]) for t in ('web_search_20250305', 'web_fetch_20250910', 'bash_20250124')])"
    define(calc_set, ASKER.partition("image =")[0] + asks)
    assert play(calc_set, steps(), "mine", "anthropic")[1]["extra"]["output"] == "[403, 403, 200]\n"


@pytest.mark.parametrize(("limit", "ended"), [({"max_tokens": 300}, "tokens"), ({"max_turns": [3]}, "turns")])
def test_an_agent_that_loops_is_stopped_at_the_budget(calc_set, limit, ended):
    define_agent(calc_set, how="stream")
    episode, _, requests = play(calc_set, lambda request: call("shell"), "mine", **limit)
    assert (episode.ended, episode.turns, len(requests), episode.passed) == (ended, 3, 3, True)


def test_wall_time_stops_it_but_waiting_on_the_provider_is_free(calc_set):
    define_agent(calc_set, command=f"{SED}; sleep 600")
    refusals = [Refuse(429, wait_ms=3200), 500]
    episode, _, _ = play(
        calc_set, lambda request: refusals.pop(0) if refusals else call("shell"), "mine", wall_seconds=3
    )
    assert (episode.ended, episode.turns, episode.passed) == ("time", 1, True)


def test_an_agent_that_cannot_start_or_be_answered_is_no_failed_attempt(calc_set):
    define(calc_set, "import nothing_of_the_kind")
    episode, _, _ = play(calc_set, steps(), "mine")
    assert episode.passed is None and "nothing_of_the_kind" in episode.detail
    define_agent(calc_set)
    assert play(calc_set, lambda request: 503, "mine", name="second")[0].passed is None


def test_an_agents_own_packages_are_installed_and_put_on_its_path(calc_set):
    program = AGENT.replace("COMMAND", repr("pyflakes --version"))
    define(calc_set, program, "/v1/chat/completions whole", pip="pyflakes==3.2.0")
    _, trace, _ = play(calc_set, steps(call("shell")), "mine")
    assert trace["extra"]["installed"] == ["pyflakes==3.2.0"]
    assert outputs(trace)[0].startswith("3.2.0 ")


def as_preset(command):
    """Return a script that runs one shell command through the tools of whichever preset is asking."""

    def script(request):
        if "input" in request:
            return call("exec_command", cmd=command) if not turn_of(request) else "Done."
        return call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" if turn_of(request) else command)

    return script


@pytest.mark.parametrize(("preset", "api"), [("mini-swe-agent", "anthropic"), ("codex", "openai")])
def test_a_preset_is_really_installed_solves_a_task_and_keeps_to_the_budget(calc_set, preset, api):
    if not os.environ.get("TASKMINE_TEST_EVERYTHING"):
        pytest.skip("Set TASKMINE_TEST_EVERYTHING to install the presets, which take a gigabyte.")
    episode, trace, _ = play(
        calc_set, as_preset(f"{SED}; python -c 'import calc; print(calc.add(20, 22))'"), preset, api
    )
    assert (episode.passed, episode.ended, episode.turns) == (True, "finished", 2), episode.detail
    assert "42" in outputs(trace)[0] and trace["extra"]["patch"].count("diff --git") == 1
    looping = call("exec_command", cmd="ls") if preset == "codex" else call("bash", command="ls")
    episode, _, _ = play(calc_set, lambda request: looping, preset, api, max_tokens=400, name="second")
    assert (episode.passed, episode.ended, episode.turns) == (False, "tokens", 4)
