"""The difference between the code before a fix and after it, and which of its files are tests or source."""
