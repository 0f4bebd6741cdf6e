"""Choosing a version of Node.js by the `engines` of a package.json."""

import json
from datetime import date

import pytest

from taskmine.core.tree import File
from taskmine.languages.node.releases import versions_to_try
from taskmine.languages.recipe import Suite


@pytest.mark.parametrize(
    ("engines", "major"),
    [
        (">= 12", "20"),
        (">=22.12.0", "22"),
        (">=16 <20", "18"),
        (">=16, <19", "18"),
        ("<=18", "18"),
        (">20", "22"),
        ("16 - 22", "20"),
        ("~18.17.1", "18"),
        ("^18 || ^22 || >=24", "22"),
        ("^18 || ^19", "18"),
        ("lts", "20"),
        (["node >= 0.4"], "20"),
    ],
)
def test_the_release_of_the_day_gives_way_to_one_that_the_range_allows(engines, major):
    tree = {"package.json": File.of(json.dumps({"engines": {"node": engines}}).encode())}
    assert versions_to_try(tree, [Suite(runner="jest")], date(2024, 6, 1))[0] == major
