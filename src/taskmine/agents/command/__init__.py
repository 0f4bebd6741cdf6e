"""Off-the-shelf agents: programs that run in the sandbox, and reach their model through a gateway on the host."""
