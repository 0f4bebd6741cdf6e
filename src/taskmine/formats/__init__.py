"""Exporting tasks to Harbor and SWE-bench, and importing Harbor's jobs and HumanEval's problems."""
