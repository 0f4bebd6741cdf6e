"""Hypothesis strategies for test runs and for trees of files."""

import os

from hypothesis import strategies as st

from taskmine.core.tree import EXECUTABLE, LINK, PLAIN, File, ancestors

IDS = list("abcde")
runs = st.dictionaries(st.sampled_from(IDS), st.sampled_from(["passed", "passed", "failed", "skipped", "error"]))
names = st.sampled_from(
    ["a", "tests", "conftest.py", "b c", 'q"', "é", os.fsdecode(b"\xe9"), "-x", "n" * 120, "t\tn\n"]
)
files = st.one_of(
    st.builds(
        File.of,
        st.binary(max_size=20) | st.sampled_from([b"a\r\nb", b"a\n", b"\n"]),
        st.sampled_from([PLAIN, EXECUTABLE]),
    ),
    st.builds(File.of, st.sampled_from([b"a", b"../a", b"/etc"]), st.just(LINK)),
)
trees = st.dictionaries(st.lists(names, min_size=1, max_size=3).map("/".join), files, max_size=6).map(
    lambda tree: {path: file for path, file in tree.items() if not tree.keys() & ancestors(path)}
)


def passing(run):
    return {test for test, outcome in run.items() if outcome == "passed"}
