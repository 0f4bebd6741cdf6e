"""Reads one Python file into an outline: the names that it defines and uses, and where each one is."""
