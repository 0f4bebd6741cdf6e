"""Canary strings, and the audit that checks whether a model was trained on the tasks and whether they are still useful.

A canary is a random string that is planted in private text. A model that can repeat the string must have been trained
on that text. `audit.py` runs the audit's checks, and each check is in a separate module.
"""
