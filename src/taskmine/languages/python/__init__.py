"""Support for Python: environments made with uv, and tests run by pytest, unittest or Django."""
