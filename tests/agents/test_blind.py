"""The agent that answers from the prompt alone."""

import json

import pytest

from tests.support.scripted_runs import DIFF, play, steps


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
