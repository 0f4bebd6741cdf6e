"""Repairing a Python environment, and remembering the repair."""

from dataclasses import replace
from datetime import date

from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File
from taskmine.languages.python.search import PythonSearch
from taskmine.languages.search import ChangeUnderTest, TrialProblems


def has_mock(setup):
    return any(pin.startswith("mock==") for pin in setup.environment.pins)


def test_an_accepted_repair_is_tried_first_in_the_same_repository_only(bubblewrap, tmp_path):
    tree = {"calc.py": File.of(b""), "test_calc.py": File.of(b"import mock")}
    change = ChangeUnderTest(
        start=tree,
        fix=tree,
        changed_source=["calc.py"],
        touched_tests=["test_calc.py"],
        is_test=lambda path: path.startswith("test"),
        settings=RepositorySettings(),
        day=date(2025, 3, 1),
        repository=str(tmp_path),
    )
    search = PythonSearch(bubblewrap, change)
    assert not has_mock(search.first())
    search.accept(search.repair(TrialProblems(["No module named 'mock'"], [], [], broken=True)))
    assert has_mock(PythonSearch(bubblewrap, change).first())
    assert not has_mock(PythonSearch(bubblewrap, replace(change, repository="another")).first())
