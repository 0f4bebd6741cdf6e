"""The Python API, with one small module for each command.

The `taskmine` package imports each module only when one of its functions, such as `taskmine.harvest`, is first used.
"""
