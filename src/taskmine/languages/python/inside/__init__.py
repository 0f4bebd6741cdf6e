"""Programs that build and test a Python project inside a sandbox. Each needs only Python 3.6."""
