"""Isolation back ends, environments, test runners and repeated runs."""
