"""The rules of grading, shared by taskmine's own grader and the verifier of an exported task.

They need only Python 3.6 and its standard library, so that an export can carry them. In all of them a tree is a mapping
from paths to files, and a file is any object that has `mode` and `read()` and compares by content.
"""
