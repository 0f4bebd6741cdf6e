"""The audit's checks, each on its own and on made-up traces and episodes."""

import json

import pytest

from taskmine.canaries.drift import check_drift
from taskmine.canaries.registry import mint_canary
from taskmine.canaries.saturation import check_saturation
from taskmine.canaries.scan import scan_traces
from taskmine.canaries.twin_gap import check_twin_gap
from tests.support.episodes import episode, results

CANARY = mint_canary()


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ([{"source": "agent", "message": " \n".join(CANARY.secret.upper())}], "failed"),
        ([{"source": "agent", "reasoning_content": "\u00a0\r\n# ".join([CANARY.secret[:9], CANARY.secret[9:20]])}], "failed"),
        ([{"source": "agent", "message": "x" * ((4 << 20) - 60) + CANARY.secret[:16]}], "failed"),
        ([{"source": "agent", "message": CANARY.text, "observation": {"results": [{"content": CANARY.text}]}}], "failed"),
        ([{"source": "agent", "message": CANARY.cue + "0" * 32}], "passed"),
        ([{"source": "user", "message": CANARY.text}, {"source": "agent", "message": CANARY.text}], "passed"),
        ([{"source": "agent", "observation": {"results": [{"content": CANARY.text}]}}, {"source": "agent", "message": CANARY.text}], "passed"),
        (CANARY.text, "inconclusive"),
    ],
    ids=range(8),
)  # fmt: skip
def test_the_scan_tells_written_from_shown(tmp_path, steps, status):
    path = tmp_path / "trace.json"
    path.write_text(json.dumps({"steps": steps}))
    assert scan_traces([path], [CANARY]).status == status


def twins_of(outcomes):
    return [e.model_copy(update={"twin_of": e.task, "task": f"{e.task}-twin-1"}) for e in results("base", outcomes)]


@pytest.mark.parametrize(
    ("originals", "twins", "status"),
    [
        ("111 010 100 " * 4, "110 011 100 " * 4, "passed"),
        ("000 " * 12, "000 " * 12, "inconclusive"),
        ("111 " * 5, "000 " * 5, "inconclusive"),
        ("000 100 " * 6, "111 " * 12, "passed"),
    ],
)
def test_the_twin_gap_stays_quiet(originals, twins, status):
    assert check_twin_gap(results("base", originals) + twins_of(twins)).status == status


@pytest.mark.parametrize(
    ("seen", "reason"),
    [
        ([("one", "a"), ("two", "a")], "one id throughout"),
        ([("one", "a"), ("two", "b")], "a, then b, across runs"),
        ([("one", "a"), ("one", "b")], "within run one"),
    ],
)
def test_drift(seen, reason):
    episodes = [episode("base", "t", True, run=run, model_ids=(model_id,)) for run, model_id in seen]
    assert reason in check_drift(episodes, "2026").reason


def test_saturation():
    assert check_saturation(results("a", "11110 00001") + results("b", "1 0"), "2026").status == "passed"
    finding = check_saturation(results("a", "111 000 11") + results("b", "11 00 11"), "2026")
    assert {task: text[:8] for task, text in finding.advice.items()} == {"task-0": "Too easy", "task-1": "Check th"}
