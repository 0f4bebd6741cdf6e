"""Renamed twins of tasks."""
