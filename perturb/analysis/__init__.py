"""Which names a repository defines, where each is used, and which are unsafe to rename."""
