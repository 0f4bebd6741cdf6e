"""One folder for each language: reading its code, building its environments and running its tests."""
