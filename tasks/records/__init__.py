"""What a task set stores: tasks, the ledger of candidates, and the curator's table."""
