"""Clients for the providers' APIs. Every call to a model is made from the host, so no key ever enters a sandbox."""
