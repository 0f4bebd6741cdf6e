"""Reading what a Python repository declares about its dependencies, without running any of its code."""
