"""Mining a git history for tasks. This folder is imported as `taskmine.mining`.

The module `selection` reads the history and picks the candidates, which are the commits that may become tasks.
`pipeline` validates many candidates in parallel. `one_commit` holds the steps that turn a single candidate into a task.
"""
