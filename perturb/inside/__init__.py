"""A program that runs inside a sandbox. It needs only Python 3.6 and imports nothing of ours."""
