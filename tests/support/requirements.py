"""What happens to a test when the machine lacks something that it needs."""

import os

import pytest


def unavailable(reason):
    """Skip the test. Fail it instead under TASKMINE_TEST_EVERYTHING, which CI sets so that no skip goes unnoticed."""
    (pytest.fail if os.environ.get("TASKMINE_TEST_EVERYTHING") else pytest.skip)(reason)
