"""What the scan for secrets finds."""

import string

import pytest

from taskmine.core.tree import File
from taskmine.tasks import secrets
from tests.tasks.made_up_keys import made_up


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("AKIA" + made_up(16, string.ascii_uppercase), True),
        (f"postgres://app:{made_up(20)}@db/app", True),
        (f'SECRET_KEY = "{made_up(40)}"', True),
        (f"-----BEGIN PRIVATE KEY-----\n{made_up(200)}\n-----END PRIVATE KEY-----", True),
        ("AKIAIOSFODNN7EXAMPLE", False),
        ("http://user:password@example.com", False),
        ("if line == '-----BEGIN PRIVATE KEY-----':", False),
        ("SECRET_KEY = settings_from_environment(2)", False),
    ],
)
def test_what_looks_like_a_real_key(text, found):
    assert bool(secrets.find_secrets({"a": File.of(text.encode())})) == found
