"""Python: uv for environments; pytest, unittest and Django for tests."""
