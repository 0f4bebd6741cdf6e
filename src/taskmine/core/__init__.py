"""What every other package builds on: file trees, patches, the task set's layout, settings, the cache and errors."""
