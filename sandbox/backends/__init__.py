"""The back ends that start a sandbox on this machine: bubblewrap and Docker."""
