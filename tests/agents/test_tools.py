"""The built-in tools, as a model calls them."""

import json

import pytest

import taskmine
from tests.support.model_server import Say, call
from tests.support.repos import write
from tests.support.scripted_runs import APIS, DIFF, FIX, outputs, play, steps


def test_each_built_in_harness_adds_one_tool(calc_set):
    episode, trace, requests = play(calc_set, steps(call("search_code", pattern="a - b")), "with_search")
    assert [tool["function"]["name"] for tool in requests[0]["tools"]] == ["run_shell", "search_code"]
    assert (outputs(trace), episode.passed) == (["calc.py:2:    return a - b"], False)
    assert play(calc_set, steps(call("apply_patch", patch=DIFF)), "patch_edit")[0].passed
    (comparison,) = taskmine.report(calc_set).comparisons
    assert comparison.differs_in == ("edit_format", "tools")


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


def test_arguments_are_checked_by_type_and_unknown_ones_are_ignored(calc_set):
    write(calc_set, {"taskmine.yaml": "harnesses: {mine: {tools: files}}"})
    calls = [call("read_file", path="calc.py", first_line=line) for line in ("2", True, None)]
    calls += [call("read_file"), call("write_file", path="a", content="", mode=1)]
    _, trace, requests = play(calc_set, steps(*calls), "mine")
    assert outputs(trace) == [
        *["Error: read_file needs `first_line`, as an integer."] * 3,
        "Error: read_file needs `path`, as a string.",
        "Wrote a.",
    ]
    assert json.dumps(requests[0]["tools"][0]["function"]["parameters"]) == (
        '{"type": "object", "properties": {"path": {"type": "string"}, "first_line": {"type": "integer"}}, '
        '"required": ["path"]}'
    )


def test_an_argument_that_is_not_valid_unicode_reaches_the_tool(calc_set):
    _, trace, _ = play(calc_set, steps(call("run_shell", cmd="echo 'a\ud800'")))
    assert outputs(trace) == ["a?\n\n[exit code 0]"]
