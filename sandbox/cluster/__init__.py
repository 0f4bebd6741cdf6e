"""Running sandboxes on the workers of a Dask cluster.

Everything else stays with the calling command: the repository, the task set and any model's key.
"""
