"""A whole language, as small as one can be: shell scripts, whose tests are the lines of `*_test.sh` files."""

from taskmine.languages.builder import TreeBuilder
from taskmine.languages.reader import CodeReader
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.runtime import LanguageRuntime, recipe_from_settings
from taskmine.languages.search import EnvironmentSearch

# A real language's runner writes JUnit XML itself. Here each `check NAME COMMAND` in a test file is one test.
COMMAND = """
check() { echo "<testcase file='$file' name='$1'>$(eval "$2" || echo '<failure/>')</testcase>"; }
echo "<testsuite>$(for file in {files}; do . ./$file; done)</testsuite>" > report.xml
"""


class ShellReader(CodeReader):
    def is_test_module(self, path, in_test_folder, tree):
        return path.endswith("_test.sh")


class ShellRuntime(LanguageRuntime):
    def layers(self, environment):
        return []  # The sandbox has a shell. A compiler would be `[toolchain("/opt/rust", ["rust=1.90"])]`.

    def test_files(self, tree, suite):
        return sorted(path for path in tree if path.endswith("_test.sh"))


class ShellSearch(EnvironmentSearch):
    def first(self):
        settings = self.change.settings
        environment = runtime.install_new(
            self.sandbox, Environment(ecosystem="shell", interpreter="", platform=""), settings
        )
        suite = Suite(runner="sh", arguments=(COMMAND, "report.xml"))
        return TaskSetup(environment, recipe_from_settings([suite], settings), runner_settings={})


suffixes = (".sh",)
runners = ("sh",)
reader = ShellReader()
search = ShellSearch
runtime = ShellRuntime()
builder = TreeBuilder
