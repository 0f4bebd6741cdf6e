"""Holds the program that scans a task's libraries inside a sandbox. It needs only Python 3.6's standard library."""
