"""Programs that every language runs inside a sandbox. Each needs only Python 3.6."""
