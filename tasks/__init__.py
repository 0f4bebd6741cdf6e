"""Tasks: their records, and how they are validated, packaged and graded.

A task is the code before a fix (the start), hidden tests that fail on it and pass on the fix, and a prompt. A red run
is a run of the fix's tests on the start. A green run is a run of those tests on the fix.
"""
