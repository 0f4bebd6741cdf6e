"""Finding harnesses by name, and the digests by which stored results know them."""

import subprocess
import sys

import pytest

import taskmine
from taskmine.agents.agent import ModelChoice
from taskmine.agents.catalogue import find_agent
from taskmine.agents.models.endpoint import Endpoint
from tests.support.model_server import call
from tests.support.repos import write
from tests.support.scripted_runs import play, steps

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


@pytest.mark.parametrize(
    ("settings", "harness", "message"),
    [
        ("", "with-search", "did you mean with_search"),
        ("", "nowhere.py", "cannot be loaded"),
        ("harnesses: {mine: {tools: [browser]}}", "mine", "harnesses.mine.tools"),
        ("harnesses: {mine: {extends: mine}}", "mine", "no harness called 'mine'"),
        ("harnesses: {mine: {extends: codex, retries: 1}}", "mine", "does not have"),
        ("harnesses: {mine: {pip: aider-chat, command: aider}}", "mine", "does not pin"),
    ],
)
def test_a_bad_harness_is_named(calc_set, settings, harness, message):
    write(calc_set, {"taskmine.yaml": settings})
    with pytest.raises(taskmine.InputError, match=message):
        taskmine.run([harness], calc_set, model="openai/m", dry_run=True)


LOOP_VARIABLES = {
    "system_prompt": "minimal",
    "tools": "shell",
    "edit_format": "none",
    "context": "keep_all",
    "feedback": "none",
    "retries": "0",
}


@pytest.mark.parametrize(
    ("harness", "digest", "variables"),
    [
        ("base", "05d293cebc292ec60ff497aa", LOOP_VARIABLES),
        ("with_search", "a9a368b6a1056035812a5472", LOOP_VARIABLES | {"tools": "search+shell"}),
        ("patch_edit", "df9d999775f5a4a783998549", LOOP_VARIABLES | {"edit_format": "patch"}),
        ("brief.py", "022a27d6dad468a2d0bbf208", LOOP_VARIABLES | {"code": "5e5f846f"}),
        ("blind", "0df193f7a56e21c53b997b23", {"tools": "none"}),
        ("oracle", None, {}),
        ("nop", None, {}),
        ("codex", "cbeea4b5dd53f285ca7d142b", {"program": "@openai/codex@0.177.4 (cbeea4b5)"}),
        ("mini-swe-agent", "6e502627fb12a547b807a83b", {"program": "mini-swe-agent==2.4.6 (6e502627)"}),
    ],
)
def test_a_harness_keeps_the_digest_that_stored_results_know_it_by(tmp_path, monkeypatch, harness, digest, variables):
    source = 'import taskmine\n\n\nclass Mine(taskmine.Harness):\n    system_prompt = "Be brief."\n'
    monkeypatch.chdir(write(tmp_path, {"brief.py": source}))
    agent = find_agent(harness, {}, tmp_path, ModelChoice(Endpoint("openai", "m", "http://127.0.0.1:1/v1", "none")))
    assert (agent.digest, agent.variables) == (digest, variables)


def test_finding_a_built_in_harness_loads_no_sdk():
    program = "import sys, taskmine.agents.catalogue; print(sys.modules.keys() & {'openai', 'anthropic', 'aiohttp'})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
