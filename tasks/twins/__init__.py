"""What the rest of a task set needs to know of twins: their stored record, and how to rename the names in a text.

A twin is a copy of a task in which variables, functions, classes and modules have other names.
"""
