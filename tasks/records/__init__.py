"""The data that a task set keeps on disk, such as its tasks, the commits considered, and agents' results."""
