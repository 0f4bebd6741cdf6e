"""The `Language` implementation for projects whose test command is given in the user's `junit` settings."""

from taskmine.languages.builder import TreeBuilder
from taskmine.languages.junit.runtime import JunitRuntime
from taskmine.languages.junit.search import JunitSearch
from taskmine.languages.reader import CodeReader

suffixes = ()
runners = ("junit",)
reader = CodeReader()
search = JunitSearch
runtime = JunitRuntime()
builder = TreeBuilder
