"""Running agents on tasks, and turning the results into statistics, a report and a regression gate.

An episode is one agent's attempt at one task. A set-up is what a report compares: a harness, a model and their
settings. To add a column to the report, see `columns.py`.
"""
