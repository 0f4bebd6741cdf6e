"""Proving that a change turns tests from red to green, and deciding which tests grade an attempt.

Start at `stages.validate`. A task lists two kinds of test: fail_to_pass tests fail on the start and pass on the fix,
and pass_to_pass tests pass on both.
"""
