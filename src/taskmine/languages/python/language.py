"""The entry point of Python support. This module's attributes implement the `Language` protocol."""

from taskmine.languages.python.builder import PythonBuilder
from taskmine.languages.python.reader import PythonReader
from taskmine.languages.python.runtime import PythonRuntime
from taskmine.languages.python.search import PythonSearch

suffixes = (".py",)
runners = ("pytest", "unittest", "django")
reader = PythonReader()
search = PythonSearch
runtime = PythonRuntime()
builder = PythonBuilder
