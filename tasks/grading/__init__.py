"""Judging an attempt at a task."""
