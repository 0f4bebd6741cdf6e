"""The entry point of Go support. This module's attributes implement the `Language` protocol."""

from taskmine.languages.builder import TreeBuilder
from taskmine.languages.go.reader import GoReader
from taskmine.languages.go.runtime import GoRuntime
from taskmine.languages.go.search import GoSearch

suffixes = (".go",)
runners = ("go",)
reader = GoReader()
search = GoSearch
runtime = GoRuntime()
builder = TreeBuilder
