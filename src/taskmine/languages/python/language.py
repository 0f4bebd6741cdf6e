"""Python as a `Language`."""

from taskmine.languages.python.dockerfile import base, image
from taskmine.languages.python.runtime import PythonKit as kit
from taskmine.languages.python.runtime import runtime
from taskmine.languages.python.search import PythonSearch as search
from taskmine.languages.python.steps import portable, test_step

__all__ = ["base", "image", "kit", "portable", "runtime", "search", "test_step"]
