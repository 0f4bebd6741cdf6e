"""Canary strings and the contamination audit."""
