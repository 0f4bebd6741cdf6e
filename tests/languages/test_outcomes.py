"""Seeded properties of reading a runner's report."""

import json

from hypothesis import given
from hypothesis import strategies as st

from taskmine.languages.inside.outcomes import Outcomes
from tests.support.strategies import IDS, passing, runs


@given(st.lists(runs), st.integers(0, 400))
def test_a_cut_report_never_invents_a_pass_and_the_worst_result_wins(reports, cut):
    lines = [json.dumps(["result", test, outcome, ""]) for run in reports for test, outcome in run.items()]
    whole, part = Outcomes(), Outcomes()
    assert whole.read("\n".join([*lines, '["end"]']).encode(), "") == "finished"
    assert passing(whole.tests) == {test for test in IDS if {run[test] for run in reports if test in run} == {"passed"}}
    assert part.read("\n".join(lines).encode()[:cut], "") != "finished"
    assert passing(part.tests) <= set().union(*map(passing, reports))
