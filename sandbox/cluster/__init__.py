"""Running sandboxes on the workers of a Dask cluster.

A worker receives only the files that its sandboxes need. The git repository, the task set's folder and any model's API
key stay on the machine where the taskmine command was started.
"""
