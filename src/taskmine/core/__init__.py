"""The basics that the rest of taskmine uses: file trees, patches, task set paths, settings, the cache and errors."""
