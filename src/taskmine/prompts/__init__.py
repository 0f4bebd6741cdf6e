"""Prompts: drafted from what a change says about itself, or rewritten by a model that is passed in."""
