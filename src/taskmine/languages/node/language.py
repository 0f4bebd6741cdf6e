"""The `Language` implementation for JavaScript and TypeScript."""

from taskmine.languages.builder import TreeBuilder
from taskmine.languages.node.reader import NodeReader
from taskmine.languages.node.runtime import SUFFIXES, NodeRuntime
from taskmine.languages.node.search import NodeSearch

suffixes = SUFFIXES
runners = ("jest", "vitest", "mocha", "node")
reader = NodeReader()
search = NodeSearch
runtime = NodeRuntime()
builder = TreeBuilder
