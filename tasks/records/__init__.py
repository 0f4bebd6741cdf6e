"""The records that a task set stores: tasks, their evidence and checks, the ledger of candidates, and episodes."""
