"""Seeded properties of a task's record."""

import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from taskmine.core import documents
from taskmine.tasks.records.task import Task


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
