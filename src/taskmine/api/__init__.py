"""The Python API: one thin file for each command."""
