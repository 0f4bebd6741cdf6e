"""Proving that a change turns tests from red to green."""
