"""The program that tests a Go project inside a sandbox. It needs only Python 3.6."""
