"""Helper scripts that are copied into a sandbox and run there, shared by all languages. They need only Python 3.6."""
