"""Reading `taskmine.yaml` in the encodings and spellings that people save it in."""

import pytest

from taskmine.core.taskset import TaskSet


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_as_people_save_them(calc, encoding):
    text = (
        "python: 3.10\r\npackages: six\r\nprepare:\r\nmax_lines: '40'\r\nrepositories:\r\n  project: {max_lines: 7}\r\n"
    )
    calc.settings(text.encode(encoding))
    settings = TaskSet(calc.taskset).settings()
    project = settings.for_repository("project")
    assert (project.python, project.packages, project.max_lines, settings.for_repository("other").max_lines) == (
        "3.10",
        ("six",),
        7,
        40,
    )
