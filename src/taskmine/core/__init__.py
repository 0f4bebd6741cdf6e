"""Where a task set's files are, its settings, atomic writes, the lock and errors."""
