"""Python as a `Language`."""

from sandbox.python.dockerfile import base, image
from sandbox.python.kit import PythonKit as kit
from sandbox.python.kit import runtime
from sandbox.python.ladder import Ladder as search
from sandbox.python.steps import portable, test_step

__all__ = ["base", "image", "kit", "portable", "runtime", "search", "test_step"]
