"""Making a task's environment and test command from the user's `junit` settings."""

import re
from collections.abc import Sequence

from taskmine.core.errors import last_error, one_line
from taskmine.languages.junit.runtime import JunitRuntime, paths_matching
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.runtime import manifest_texts, recipe_from_settings
from taskmine.languages.search import EnvironmentSearch, NoEnvironment
from taskmine.sandbox.volumes import InstallFailed


class JunitSearch(EnvironmentSearch):
    """Proposes the one environment that the user's `junit` settings describe, and tries no other if it fails."""

    def first(self) -> TaskSetup:
        """Install the environment that the `junit` settings describe, and return it along with the test command.

        This runs the user's `junit.setup` command. Raises NoEnvironment if that command fails.
        """
        fix = self.change.fix
        settings = self.change.settings
        junit = settings.junit
        assert junit
        manifests = paths_matching(fix, junit.manifests)
        environment = Environment(
            ecosystem="junit",
            interpreter="",
            pins=junit.tools,
            system_packages=settings.system_packages,
            platform="",
            own_image=junit.image,
            manifests=manifest_texts({path: fix[path].text() for path in manifests}),
            installs={".": junit.setup} if junit.setup else None,
        )
        try:
            environment = JunitRuntime().install_new(self.sandbox, environment, settings)
        except InstallFailed as failure:
            cause = one_line(last_error(str(failure)))
            cure = "correct `junit.setup` or `junit.manifests`"
            raise NoEnvironment(f"The set-up failed ({cause}); {cure}.", str(failure)) from None
        suite = Suite(runner="junit", arguments=(junit.command, junit.report, *junit.tests))
        restored = [*manifests, *self._scripts_named_in(junit.command), *paths_matching(fix, junit.restore)]
        return TaskSetup(environment, recipe_from_settings([suite], settings), {path: fix[path] for path in restored})

    def explain_missing(self, errors: Sequence[str]) -> str | None:
        """Return advice on the `junit` settings if the test command produced no test results. Otherwise return None."""
        for error in errors:
            if "the test command wrote no test" in error:
                output = error.rpartition("Error: the test")[0]
                cause = one_line(last_error(output)[-200:]) or "no message"
                return f"The test command reported no test of the fixed code ({cause}); correct the `junit` settings."
        return None

    def _scripts_named_in(self, command: str) -> list[str]:
        """Return the repository's files that `command` mentions, such as `test.sh`, or `Makefile` for `make`.

        The caller restores these files before each test run, so that an attempt cannot rewrite them. Test files are
        left out. So are source files that the fix changes, because an attempt may need to change them too.
        """
        words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}
        if "make" in words:
            words.add("Makefile")
        named = [path for path in sorted(words) if path in self.change.fix]
        return [path for path in named if path not in self.change.changed_source and not self.change.is_test(path)]
