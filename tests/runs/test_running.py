import json
import signal
import socket
import subprocess
import time

import pytest

import taskmine
from tests.support.model_server import ModelServer, Refuse, Say, call
from tests.support.repos import ADD, DOUBLE, cli, command, write
from tests.support.scripted_runs import APIS, FIX, outputs, play, steps

DIFF = "--- a/calc.py\n+++ b/calc.py\n@@ -40,2 +40,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n"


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


def test_each_built_in_harness_adds_one_tool(calc_set):
    episode, trace, requests = play(calc_set, steps(call("search_code", pattern="a - b")), "with_search")
    assert [tool["function"]["name"] for tool in requests[0]["tools"]] == ["run_shell", "search_code"]
    assert (outputs(trace), episode.passed) == (["calc.py:2:    return a - b"], False)
    assert play(calc_set, steps(call("apply_patch", patch=DIFF)), "patch_edit")[0].passed
    (comparison,) = taskmine.report(calc_set).comparisons
    assert comparison.differs_in == ("edit_format", "tools")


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


@APIS
def test_bad_calls_are_answered_and_never_run(calc_set, api):
    bad = Say(calls=(("run_shell", '{"cmd": "touch'), ("rm", {}), ("run_shell", {"cmd": 3})))
    episode, trace, _ = play(
        calc_set, steps(bad, Say(calls=FIX.calls, cut_off=True), Say("Let me", cut_off=True)), api=api
    )
    starts = [
        "Error: The arguments",
        "Error: There is no tool",
        "Error: run_shell needs `cmd`",
        "Error: Your reply was cut",
    ]
    assert all(map(str.startswith, outputs(trace), starts)) and len(outputs(trace)) == 4
    assert (episode.passed, episode.turns) == (False, 4)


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
    plan += [*["I echoed."] * (context == "summarise"), FIX, "Done."]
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
    told = requests[-1]["messages"][-1]["content"]
    assert (DOUBLE in told, "6 == 4" in told, ADD in told, episode.turns) == (names, message, False, 3)


def test_file_tools_and_the_repository_map(calc_set):
    settings = (
        "harnesses:\n  mine:\n    tools: files\n    edit_format: search_replace\n    system_prompt: repository_map\n"
    )
    write(
        calc_set,
        {"taskmine.yaml": settings + "sampling: {temperature: 0.2}\nprices:\n  openai/m: {input: 2, output: 10}\n"},
    )
    edits = [call("replace_in_file", path="calc.py", old=old, new="a + b") for old in ("return", "a - b")]
    episode, trace, requests = play(
        calc_set,
        steps(call("read_file", path="nowhere"), *edits, call("read_file", path="calc.py", first_line=2)),
        "mine",
    )
    assert "tests/test_calc.py" in requests[0]["messages"][0]["content"] and requests[0]["temperature"] == 0.2
    assert [text[:32] for text in outputs(trace)] == [
        *(
            "Error: nowhere is not a file.",
            "Error: The text to replace occur",
            "Edited calc.py.",
            "    return a + b\n\n\ndef double(a)",
        )
    ]
    assert episode.passed and episode.usage.cost == pytest.approx((500 * 2 + 50 * 10) / 1e6)
    assert episode.setup.variables["temperature"] == "0.2"


MINE = """
import taskmine

class Mine(taskmine.Harness):
    name = "mine"
    system_prompt = "Be brief."

    def tool_schemas(self):
        return [{"name": "mend", "description": "Mends.", "parameters": {"type": "object", "properties": {}}}]

    def run_tool(self, name, arguments):
        self.work.write("calc.py", self.work.read("calc.py").replace("a - b", "a + b"))
        return str(1 / len(arguments))
"""


def test_a_harness_of_ones_own_and_its_bug_is_no_failed_attempt(calc_set, tmp_path):
    path = write(tmp_path, {"mine.py": MINE}) / "mine.py"
    episode, _, requests = play(calc_set, steps(call("mend", gently=True)), str(path))
    assert (episode.setup.harness, episode.passed, requests[0]["messages"][0]["content"]) == ("mine", True, "Be brief.")
    episode, _, _ = play(calc_set, steps(call("mend")), f"{path}:Mine", name="second")
    assert episode.passed is None and "ZeroDivisionError" in episode.detail


def test_a_harness_from_an_entry_point(calc_set, tmp_path, monkeypatch):
    metadata = {"shipped-1.dist-info/METADATA": "Name: shipped\nVersion: 1\n"}
    metadata["shipped-1.dist-info/entry_points.txt"] = "[taskmine.harnesses]\ntheirs = shipped:Mine\n"
    monkeypatch.syspath_prepend(write(tmp_path / "site", {"shipped.py": MINE, **metadata}))
    episode, _, _ = play(calc_set, steps(call("mend", gently=True)), "theirs")
    assert (episode.setup.harness, episode.passed) == ("theirs", True)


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


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (f"```diff\n{DIFF}```", "passed"),
        (
            "Try:\n```python\nimport math\ndef add(x, y):\n    return helper(x, y)\n\ndef helper(*n):\n    return math.fsum(n)\n```",
            "passed",
        ),
        ("```python\n# file: calc.py\ndef add(a, b):\n    return a * b\n```", "fail_to_pass_failed"),
        ("```python\ndef plus(a, b):\n    return a + b\n```", "did_not_apply"),
        ("I would need to see the code.", "did_not_apply"),
    ],
    ids=range(5),
)
def test_blind(calc_set, answer, verdict):
    episode, _, requests = play(calc_set, steps(answer), "blind")
    assert episode.verdict == verdict
    assert "tools" not in requests[0] and "calc.py" not in json.dumps(requests)


def test_oracle_and_nop_need_no_model_and_are_never_played_twice(calc_set):
    arguments = ("run", "--harness", "oracle", "--harness", "nop", "--taskset", calc_set, "--json", "--repeats")
    assert [json.loads(cli(*arguments, repeats).stdout)["played"] for repeats in (1, 1, 2)] == [2, 0, 2]
    report = json.loads(cli("report", "--taskset", calc_set, "--json").stdout)
    assert {own["name"]: own["pass_rate"] for own in report["harnesses"]} == {"nop": 0, "oracle": 1}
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


@pytest.mark.parametrize(
    ("settings", "harness", "said"),
    [
        ("", "with-search", "did you mean with_search"),
        ("", "nowhere.py", "cannot be loaded"),
        ("harnesses: {mine: {tools: [browser]}}", "mine", "harnesses.mine.tools"),
        ("harnesses: {mine: {extends: mine}}", "mine", "no harness called 'mine'"),
        ("harnesses: {mine: {extends: codex, retries: 1}}", "mine", "does not have"),
        ("harnesses: {mine: {pip: aider-chat, command: aider}}", "mine", "does not pin"),
    ],
)
def test_a_bad_harness_is_named(calc_set, settings, harness, said):
    write(calc_set, {"taskmine.yaml": settings})
    with pytest.raises(taskmine.InputError, match=said):
        taskmine.run([harness], calc_set, model="openai/m", dry_run=True)
