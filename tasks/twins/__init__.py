"""The stored record of a twin, and the code that applies a twin's new names to text such as a prompt.

A twin is a copy of a task in which variables, functions, classes and modules have other names.
"""
