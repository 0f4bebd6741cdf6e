"""Which files are source, tests, docs, configuration or generated."""

import pytest

from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File
from taskmine.tasks.changes.classes import FileClassifier

TESTS = b"def test_it():\n    pass\n"


@pytest.mark.parametrize(
    ("path", "others", "expected"),
    [
        ("src/contest.py", {}, "source"),
        ("pkg/latest.py", {}, "source"),
        ("pkg/ab_test.py", {"pkg/ab_test.py": b"def split(): pass"}, "source"),
        ("pkg/ab_test.py", {"pkg/ab_test.py": TESTS}, "test"),
        ("pkg/testing.py", {"pkg/testing.py": b"class TestClient: pass\nclass Case(TestCase): pass"}, "source"),
        ("pkg/tests.py", {"pkg/tests.py": TESTS, "pytest.ini": b"[pytest]\ntestpaths = tests"}, "source"),
        ("app/tests.py", {"app/tests.py": TESTS}, "test"),
        ("pkg/testing/tools.py", {"pkg/testing/tests/test_tools.py": TESTS}, "source"),
        ("pkg/test/tools.py", {"pkg/test/test_x.py": TESTS}, "test"),
        ("ab_tests/models.py", {}, "source"),
        ("spec/data.json", {"spec/test_x.py": TESTS}, "test"),
        ("pkg/tests/data/README.md", {}, "test"),
        ("conftest.py", {}, "test"),
        ("pytest.ini", {}, "test"),
        (".pytest.toml", {}, "test"),
        (".mocharc.yml", {}, "test"),
        ("jest.config.json", {}, "test"),
        ("web/jest.config.base.js", {}, "test"),
        ("vitest.workspace.json", {}, "test"),
        ("jest-e2e-config.js", {}, "test"),
        ("jest.setup.ts", {}, "test"),
        ("src/setupTests.js", {}, "test"),
        ("vite.config.ts", {}, "config"),
        ("tox.ini", {}, "config"),
        ("web/login.spec.ts", {}, "test"),
        ("app/migrations/0002_x.py", {}, "source"),
        ("db/schema.sql", {}, "source"),
        ("static/site.css", {}, "source"),
        ("app/templates/mail.md", {}, "source"),
        ("app/docs/views.py", {}, "source"),
        ("news/views.py", {}, "source"),
        ("docs/conf.py", {}, "docs"),
        ("CHANGES.txt", {}, "docs"),
        ("pkg/history.py", {}, "source"),
        (".github/workflows/ci.yml", {}, "config"),
        ("requirements/dev.txt", {}, "config"),
        ("api/order_pb2.py", {}, "generated"),
        ("package-lock.json", {}, "generated"),
    ],
)
def test_file_classes(path, others, expected):
    tree = {name: File.of(data) for name, data in {path: b"", **others}.items()}
    assert FileClassifier(RepositorySettings(), lambda: tree)(path) == expected
