"""From a repository's history to candidates, and through validation to tasks."""
