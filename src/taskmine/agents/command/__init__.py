"""Running off-the-shelf command-line agents, such as Codex.

The program runs in the sandbox, and reaches its model only through a proxy on the host, called the gateway.
"""
