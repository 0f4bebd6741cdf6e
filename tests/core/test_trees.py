"""Seeded properties of snapshots and patches."""

import io
import tempfile
from pathlib import Path

from hypothesis import assume, given

from taskmine.core.archives import read_archive, write_archive
from taskmine.core.patches import apply_patch, make_patch
from taskmine.core.tree import LINK
from tests.support.strategies import trees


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
    # Git cannot apply a patch that puts a folder in the place of a link which points at itself.
    assume(not any(file.mode == LINK and file.text() == Path(path).name for path, file in old.items()))
    assert apply_patch(old, make_patch(old, new)) == new
