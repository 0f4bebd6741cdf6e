"""Programs that run inside a sandbox. Each needs only Python 3.6 and imports nothing of ours."""
