"""Curation, which is deciding which of the harvested tasks to use.

This package writes candidates.tsv and applies the user's edits to it. It also works out which tasks need review, checks
that tasks work, and keeps tasks that contain secrets from leaving the machine.
"""
