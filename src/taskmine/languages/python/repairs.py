"""The rules that say which Python environment to try next, after one has failed to install or to run the tests."""

from collections.abc import Collection, Iterator, Sequence

from taskmine.languages.python import application_setup, installer_errors, run_errors
from taskmine.languages.python.choice import PythonChoice
from taskmine.languages.python.dependencies.requirements import name_of
from taskmine.languages.python.interpreters import UsablePythons
from taskmine.languages.python.layout import PythonLayout
from taskmine.languages.python.missing_packages import MissingPackageFinder, folders_with_module
from taskmine.languages.python.needed_packages import needed_packages
from taskmine.languages.search import ChangeUnderTest, TrialProblems
from taskmine.sandbox.contract import version_key


class PythonRepairRules:
    """Proposes the options for the next Python environment to try, after an installation or a test run has failed.

    A change that answers an error message, such as adding a missing package, stays in later proposals. If no message
    helps, `guess` tries another Python version or newer package releases.

    The caller must append every `PythonChoice` that it tries to `self.tried`, so that none is proposed twice.
    """

    def __init__(
        self, change: ChangeUnderTest, layout: PythonLayout, pythons: UsablePythons, finder: MissingPackageFinder
    ) -> None:
        self._change = change
        self._layout = layout
        self._pythons = pythons
        self._finder = finder
        self._guesses = self._all_guesses()
        self.default = PythonChoice(python=pythons.preferred)
        self.tried: list[PythonChoice] = []

    def guess(self, choice: PythonChoice) -> PythonChoice | None:
        """Return options to try when the errors do not say what is wrong, or None if nothing is left to try.

        The result is `choice` with another Python version or newer package releases. Each call undoes the previous
        call's change and makes a different change. The last resort is `self.default`.
        """
        for guess in self._guesses:
            # Each guess also undoes the guess before it.
            fields = self.default.model_dump(include={"python", "later_tools", "use_date"}) | guess
            if guessed := self._if_untried(choice, **fields):
                return guessed
        return self._if_untried(self.default)

    def after_build_failure(self, choice: PythonChoice, output: str) -> PythonChoice | None:
        """Return the options to try next, after the project failed to build with the options `choice`.

        If the build's `output` names missing packages, the new options install those packages for the build. Otherwise
        the new options skip the build. Returns None if both changes have been tried.
        """
        missing = self._finder.requirements_for([output], choice)
        if repaired := self._if_untried(choice, added_for_build=_sorted_union(choice.added_for_build, missing)):
            return repaired
        return self._if_untried(choice, build_projects=False)

    def after_install_failure(self, choice: PythonChoice, output: str) -> PythonChoice | None:
        """Return the options to try next, after uv failed to install the packages for `choice`.

        `output` is what uv printed. Returns None if there is nothing new to try.
        """
        needed = needed_packages(self._layout, self._change.settings.groups)
        optional = set(map(name_of, [*needed.for_tests.requirements, *choice.added]))
        optional -= {*map(name_of, needed.for_code.requirements), "pytest", *choice.dropped}

        if package := installer_errors.unbuildable_package(output):
            return self._avoid_building(choice, package, is_optional=package in optional)
        if minimum := installer_errors.minimum_python(output):
            for python in self._pythons.newer_than(choice.python):
                if version_key(python) >= version_key(minimum):
                    return self._if_untried(choice, python=python)
        if choice.use_lock and self._layout.lock_constraints():
            return self._if_untried(choice, use_lock=False)
        test_packages = map(name_of, needed.for_tests.requirements + needed.for_tests.constraints)
        if choice.use_test_versions and run_errors.mentioned_packages(output, test_packages):
            return self._if_untried(choice, use_test_versions=False)
        if blamed := run_errors.mentioned_packages(output, optional):
            return self._if_untried(choice, dropped=(*choice.dropped, blamed[0]))
        return None

    def after_trial(self, choice: PythonChoice, pins: Sequence[str], problems: TrialProblems) -> PythonChoice | None:
        """Return the options to try after a test run had errors or skipped tests, or None if nothing new is left.

        `choice` holds the options of that run. `pins` lists the packages that were installed, such as `six==1.16.0`.
        """
        if missing := self._missing_requirements(choice, pins, problems):
            return self._if_untried(choice, added=_sorted_union(choice.added, missing))
        if problems.broken:
            if repaired := self._use_older_python(choice, problems.errors):
                return repaired
            if repaired := self._set_up_application(choice, problems.errors):
                return repaired
        for reason in problems.skips:
            python = run_errors.mentioned_python(reason)
            if python in self._pythons.newer_than(choice.python):
                return self._if_untried(choice, python=python)
        return None

    def _if_untried(self, choice: PythonChoice, **fields: object) -> PythonChoice | None:
        """Return a copy of `choice` with the given fields changed, or None if that copy is already in `self.tried`."""
        changed = choice.model_copy(update=fields)
        return None if changed in self.tried else changed

    def _all_guesses(self) -> Iterator[dict[str, object]]:
        """Yield the changes to try when the errors do not say what is wrong, likeliest first.

        Each change is a dict of `PythonChoice` fields, such as `{"python": "3.9"}`.
        """
        if self._change.day:
            yield {"later_tools": True}
        if older := self._pythons.older_than(self._pythons.preferred):
            yield {"python": older[0]}
        if newer := self._pythons.newer_than(self._pythons.preferred):
            yield {"python": newer[0]}
        if self._change.day:
            yield {"use_date": False, "later_tools": True}

    def _avoid_building(self, choice: PythonChoice, package: str, is_optional: bool) -> PythonChoice | None:
        """Return the options to try after `package` failed to build from source, or None if they have been tried.

        The first cure is the next older Python, for which `package` may have a wheel. The second cure is to do without
        `package`. The first cure is skipped if `is_optional` is true, or if `choice` already leaves out a package.
        """
        python = choice.python
        older = self._pythons.older_than(python)
        if older and not choice.dropped:
            if python == self._pythons.preferred and not is_optional:
                return self._if_untried(choice, python=older[0])
            python = self._pythons.preferred
        return self._if_untried(choice, python=python, dropped=(*choice.dropped, package))

    def _missing_requirements(self, choice: PythonChoice, pins: Sequence[str], problems: TrialProblems) -> set[str]:
        """Return requirement strings for the packages that a test run's errors and skip reasons show to be missing.

        Packages that are already installed (`pins`), or that `choice` already adds or drops, are left out.
        """
        # Packages that only the code before the fix imports are needed too, or tests would fail there for lack of them.
        wanted = self._finder.requirements_for([*problems.errors, *problems.skips, *problems.start_errors], choice)
        declared = self._layout.declared_packages()
        for reason in problems.skips:
            wanted += [declared[name] for name in run_errors.mentioned_packages(reason, declared)]
        settled = {*map(name_of, pins), *choice.dropped}
        return {text for text in wanted if name_of(text) not in settled and text not in choice.added}

    def _use_older_python(self, choice: PythonChoice, errors: Sequence[str]) -> PythonChoice | None:
        """Return a copy of `choice` with an older Python, if `errors` show that the code uses a feature since removed.

        Returns None if the errors show no such feature, if no usable Python still has it, or if that copy has been
        tried.
        """
        if maximum := run_errors.maximum_python(errors):
            for python in self._pythons.older_than(choice.python):
                if version_key(python) <= version_key(maximum):
                    return self._if_untried(choice, python=python)
        return None

    def _set_up_application(self, choice: PythonChoice, errors: Sequence[str]) -> PythonChoice | None:
        """Return a copy of `choice` with the import paths, environment variables and commands that `errors` call for.

        The commands copy sample settings files and make data folders. Returns None if that copy has been tried already.
        """
        tree = self._change.fix
        import_roots = []
        for module in run_errors.missing_modules(errors):
            if "." in module:  # Its top-level package was found, so the import path is not at fault.
                continue
            if folders := folders_with_module(tree, module):
                import_roots.append(folders[0])
        suite_roots = self._layout.suite_roots
        variables = dict(choice.variables) | application_setup.variables_for(tree, suite_roots, errors)
        commands = [*choice.commands, *application_setup.commands_for(tree, suite_roots, errors)]
        return self._if_untried(
            choice,
            import_roots=_sorted_union(choice.import_roots, import_roots),
            variables=tuple(sorted(variables.items())),
            commands=tuple(dict.fromkeys(commands)),
        )


def _sorted_union(first: Collection[str], second: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted({*first, *second}))
