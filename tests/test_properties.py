"""Seeded properties of the verdict logic and of the files that carry a task."""

import ast
import io
import json
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import taskmine
from taskmine.core import documents
from taskmine.core.archives import read_archive, write_archive
from taskmine.core.patches import apply_patch, make_patch
from taskmine.core.tree import EXECUTABLE, LINK, PLAIN, File, ancestors
from taskmine.languages.inside.outcomes import Outcomes
from taskmine.languages.python import requirements, testcode
from taskmine.tasks.records.task import Task
from taskmine.tasks.rules.restoring import restore
from taskmine.tasks.rules.verdict import judge
from taskmine.tasks.validation.lists import first_lists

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


@given(st.tuples(runs, runs, runs), st.tuples(runs, runs, runs))
def test_the_lists_are_as_defined(reds, greens):
    lists = first_lists(passing(greens[0]), reds[0], set())
    for red, green in zip(reds[1:], greens[1:], strict=True):
        lists = lists.after_red(red).after_green(passing(green))
    stable = set.intersection(*map(passing, greens))
    assert lists.fail_to_pass == stable - set.union(*map(passing, reds))
    assert lists.pass_to_pass == stable & passing(reds[0])
    assert lists.unstable == passing(greens[0]) - lists.listed
    if lists.fail_to_pass:
        verdicts = [judge(run, sorted(lists.fail_to_pass), sorted(lists.pass_to_pass))[0] for run in (*reds, *greens)]
        assert verdicts == ["fail_to_pass_failed"] * 3 + ["passed"] * 3


@given(runs, st.lists(st.sampled_from(IDS)), st.lists(st.sampled_from(IDS)), st.sampled_from([None, "time", "memory"]))
def test_passing_needs_every_listed_test_to_pass(run, fail_to_pass, pass_to_pass, stopped):
    expected = bool(fail_to_pass) and not stopped and {*fail_to_pass, *pass_to_pass} <= passing(run)
    assert (judge(run, fail_to_pass, pass_to_pass, stopped)[0] == "passed") == expected


@given(st.lists(runs), st.integers(0, 400))
def test_a_cut_report_never_invents_a_pass_and_the_worst_result_wins(reports, cut):
    lines = [json.dumps(["result", test, outcome, ""]) for run in reports for test, outcome in run.items()]
    whole, part = Outcomes(), Outcomes()
    assert whole.read("\n".join([*lines, '["end"]']).encode(), "") == "finished"
    assert passing(whole.tests) == {test for test in IDS if {run[test] for run in reports if test in run} == {"passed"}}
    assert part.read("\n".join(lines).encode()[:cut], "") != "finished"
    assert passing(part.tests) <= set().union(*map(passing, reports))


@given(trees)
def test_a_snapshot_round_trips_and_depends_on_the_tree_alone(tree):
    first, second = io.BytesIO(), io.BytesIO()
    write_archive(tree, first)
    with tempfile.NamedTemporaryFile() as stored:
        Path(stored.name).write_bytes(first.getvalue())
        back = read_archive(Path(stored.name))
    write_archive(dict(reversed(back.items())), second)
    assert (back, second.getvalue()) == (tree, first.getvalue())


@given(trees, trees)
def test_a_patch_round_trips(old, new):
    assert apply_patch(old, make_patch(old, new)) == new


@given(trees, trees)
def test_no_attempt_changes_the_tests_that_are_graded(start, attempt):
    hidden = {"tests/hidden": File.of(b"hidden")}
    start.pop("tests", None)
    tree, _, _ = restore(start, attempt, hidden, {}, ["tests"], [], [])

    def tests(of):
        return {path: file for path, file in of.items() if path.startswith("tests/")}

    assert tests(tree) == tests(start) | hidden
    assert not [path for path in tree if tree.keys() & ancestors(path)]
    assert not [path for path in tree if path.endswith("conftest.py") and path not in start]


@given(
    st.text(),
    st.lists(
        st.text() | st.sampled_from(["null", "~", "1e3", "no", "2025-01-01", "a: b", "\udce9", "=", "<<"]), min_size=1
    ),
)
def test_any_text_survives_task_yaml(prompt, ids):
    task = Task(id="1e5", prompt=prompt, source="s", base_commit="0123", budget={}, fail_to_pass=ids)
    with tempfile.TemporaryDirectory() as folder:
        documents.save(task, Path(folder, "task.yaml"))
        assert documents.load(Task, Path(folder, "task.yaml")) == task


@pytest.mark.parametrize(
    ("poetry", "standard"),
    [("^1.2", ">=1.2,<2"), ("^0.2.3", ">=0.2.3,<0.3"), ("~1.2.3", ">=1.2.3,<1.3"), ("1.2", "==1.2"), ("*", ""),
     (">= 1, < 2", ">=1,<2"), ("1.*", "==1.*"), ("~2.7 || ^3.4", ">=2.7")],
)  # fmt: skip
def test_poetry_specifiers(poetry, standard):
    assert requirements.poetry_specifier(poetry) == standard


@pytest.mark.parametrize("gone", [["A::test_a"], ["A::test_a", "A::test_b"], ["test_c"], ["A::test_b", "test_c"]])
def test_cutting_tests_out_leaves_valid_code(gone):
    code = b"class A:\n    # why\n    @mark\n    def test_a(self):\n        pass\n\n    def test_b(self): pass\nasync def test_c():\n    pass"
    left = testcode.without_tests(File.of(code), gone)
    ast.parse(left.read())
    assert set(testcode.definitions(left)) == {"A::test_a", "A::test_b", "test_c"} - set(gone)


@pytest.mark.parametrize(
    "path",
    sorted(
        p
        for name in ("inside", "carried", "rules")
        for p in Path(taskmine.__file__).parent.glob(f"*/**/{name}/[a-z]*.py")
    ),
    ids=lambda p: p.name,
)
def test_portable_code_parses_as_python_3_6(path):
    assert ast.parse(path.read_text(), feature_version=(3, 6)).body
