from taskmine.perturb.paired_tests import pair_by_position


def test_cases_pair_by_position_only_when_their_numbers_agree():
    pairs = pair_by_position(
        ["a::f[Old]", "a::f[x]", "a::g[1]", "a::g[2]"],
        ["a::f[New]", "a::f[x]", "a::g[3]"],
        {},
        lambda test: test.partition("[")[0],
    )
    assert pairs == {"a::f[Old]": "a::f[New]", "a::f[x]": "a::f[x]"}
