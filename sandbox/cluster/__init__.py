"""Running sandboxes on the workers of a Dask cluster.

Only the sandboxes run there. The repository, the task set and any model's API key stay on the machine where the
taskmine command was started.
"""
