"""Running untrusted code in isolated sandboxes, and installing the third-party packages that such code needs.

`isolation.Sandbox` chooses Docker or bubblewrap (see `backends`) and opens sandboxes with it. The first process in each
sandbox is the supervisor, `inside/supervisor.py`, which writes files and runs commands on request. The host sends those
requests through a `session.Session`. Packages are installed into volumes: cached folders that sandboxes mount.
"""
