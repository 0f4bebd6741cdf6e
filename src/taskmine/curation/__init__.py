"""The curator's side: edits, roles, the choice of tasks, and the review page."""
