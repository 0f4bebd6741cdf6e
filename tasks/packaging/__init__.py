"""Writing a proven change to disk as a task."""
