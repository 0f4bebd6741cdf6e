"""Programs that run inside a sandbox. They need only Python 3.6, and import nothing of taskmine but each other."""
