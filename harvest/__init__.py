"""Mining a git history for tasks. This folder is imported as `taskmine.mining`.

`selection` reads the history and gives the candidates, `pipeline` judges many of them in parallel, and `one_commit`
takes a single candidate through the stages that make it a task.
"""
