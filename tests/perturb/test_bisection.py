import pytest

from taskmine.perturb.bisection import find_minimal_cure


@pytest.mark.parametrize("culprits", [{"0"}, {"70"}, {"3", "99"}])
def test_repair_finds_the_least_cure_in_few_runs(culprits):
    runs = []
    found = find_minimal_cure([*map(str, range(100))], lambda tried: runs.append(tried) or culprits <= set(tried))
    assert set(found) == culprits and len(runs) <= 14 * len(culprits)
    assert find_minimal_cure(["a", "b"], lambda tried: False) is None
