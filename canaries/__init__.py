"""Canary strings, and the audit that says whether a task set has leaked into a model's training or gone stale.

A canary is a random string that is planted in private text, so that a model which can repeat it must have been trained
on that text. `audit.py` names the audit's checks, and each check has a module of its own.
"""
