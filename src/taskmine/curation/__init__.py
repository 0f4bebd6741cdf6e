"""Deciding which tasks to use: candidates.tsv and its edits, statuses, roles, soundness and the gate on secrets."""
