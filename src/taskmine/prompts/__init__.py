"""A task's prompt: collecting evidence on what it must and must not say, drafting it, and checking it."""
