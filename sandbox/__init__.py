"""Running untrusted code in isolation, and filling the volumes of third-party packages that such code needs.

`isolation.Sandbox` chooses a back end from `backends` and opens sandboxes. The first process of each sandbox is
`inside/supervisor.py`, which the host drives through a `session.Session`.
"""
