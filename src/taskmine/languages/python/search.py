"""Repair by rule: a short, bounded ladder of environments for one change."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from fnmatch import fnmatch
from functools import cached_property

from taskmine.core import cache
from taskmine.core.tree import folder_of, join
from taskmine.languages.python import declarations, diagnosis, first_steps, releases
from taskmine.languages.python.assembly import Assembler, Choice
from taskmine.languages.python.requirements import name_of
from taskmine.languages.python.survey import Survey
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.running import BuildFailed
from taskmine.languages.search import ChangeUnderTest, EnvironmentSearch, NoEnvironment, TrialProblems
from taskmine.sandbox.backends import version_key
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.volumes import InstallFailed

MAX_RUNGS = 12


class PythonSearch(EnvironmentSearch):
    """Mends that a message points to are kept from rung to rung. Blind alternatives are each tried once."""

    def __init__(self, sandbox: Sandbox, subject: ChangeUnderTest) -> None:
        super().__init__(sandbox, subject)
        self._survey = Survey(subject)
        self._assembler = Assembler(sandbox, subject, self._survey)
        self._pythons, python = self._interpreters()
        self._choice = self._plain = Choice(python=python)
        self._alternatives = self._blind_changes()
        self._tried: list[Choice] = []
        self._made: list[tuple[TaskSetup, Choice]] = []
        self._failure: Exception | None = None
        required, testing, folders = self._survey.needs()
        quarter = subject.day and (subject.day.year, subject.day.month // 3)
        self._neighbourhood = cache.digest(
            subject.repository or sorted(subject.fix),  # a repair names its folders, variables and commands
            sandbox.backend.name,
            python,
            quarter,
            required,
            testing,
            folders,
            sorted(self._survey.own_names),
            subject.settings.model_dump(include={"packages", "groups", "system_packages", "index_url"}),
        )

    def _interpreters(self) -> tuple[list[str], str]:
        subject, backend = self.change, self.sandbox.backend
        if subject.settings.python:
            return [subject.settings.python], subject.settings.python
        declared = [self._survey.declared(folder) for folder in self._survey.needs()[2]]
        requires = [d.requires_python for d in declared if d.requires_python]
        if not (pythons := releases.allowed(backend.pythons(), requires)):
            wanted = next(iter(releases.allowed([f"3.{minor}" for minor in range(6, 40)], requires)), None)
            cure = backend.how_to_get(wanted) if wanted else "only Python 3.6 and later is supported"
            raise NoEnvironment(f"The project needs Python {', '.join(requires)}, which cannot be had; {cure}.")
        for folder in (*self._survey.suite_roots, "."):
            pinned = subject.fix.get(join(folder, ".python-version"))
            if pinned and (found := re.search(r"3\.\d+", pinned.text())) and found[0] in pythons:
                return pythons, found[0]
        classified = [python for d in declared for python in d.classified_pythons]
        return pythons, releases.best(pythons, subject.day or date.today(), classified)

    def _neighbours(self, python: str) -> tuple[list[str], list[str]]:
        """The older and the newer interpreters, nearest first."""
        at = self._pythons.index(python)
        return self._pythons[:at][::-1], self._pythons[at + 1 :]

    def _blind_changes(self) -> Iterator[dict[str, object]]:
        older, newer = self._neighbours(self._plain.python)
        plain = self._plain.model_dump(include={"python", "later_tools", "dated"})
        changes: list[dict[str, object]] = [{"python": python} for python in (*older[:1], *newer[:1])]
        if self.change.day:
            changes = [{"later_tools": True}, *changes, {"dated": False, "later_tools": True}]
        return (plain | change for change in changes)

    def first(self) -> TaskSetup:
        remembered = cache.recall("repairs", self._neighbourhood)
        if remembered and remembered["python"] in self._pythons:
            self._choice = Choice.model_validate(remembered)
        if setup := self._climb(self._choice):
            return setup
        log = str(self._failure)
        if isinstance(self._failure, BuildFailed):
            raise NoEnvironment(
                f"The project does not build ({diagnosis.installer_error_summary(log)}); set `system_packages`.", log
            )
        cure = "`system_packages`" if diagnosis.unbuildable(log) else "`index_url`, `python` or `packages`"
        raise NoEnvironment(
            f"The dependencies cannot be installed ({diagnosis.installer_error_summary(log)}); set {cure}.", log
        )

    def repair(self, symptoms: TrialProblems) -> TaskSetup | None:
        return self._climb(
            self._mend_run(symptoms) or (self._alternative() if symptoms.broken else None), symptoms.broken
        )

    def accept(self, setup: TaskSetup) -> None:
        choice = next(choice for made, choice in self._made if made is setup)
        if choice != self._plain:
            cache.remember("repairs", self._neighbourhood, choice.model_dump())

    def lacking(self, errors: Sequence[str]) -> str | None:
        for module in diagnosis.missing_modules(errors):
            if not self._folders_holding(module):
                return f"The tests import `{module}`, which the environment lacks; name its package under `packages`."
        if package := next(filter(None, map(diagnosis.broken_package, errors)), None):
            said = diagnosis.installer_error_summary(errors[0])
            return f"The installed `{package}` cannot be imported ({said}); set `python` or `packages`."
        if errors and all(re.search(r"Connection refused|Is the server running|Can't connect to", e) for e in errors):
            return "The tests need a server that is not there; start it with `service`, and point `variables` at it."
        return None

    def _climb(self, choice: Choice | None, blindly: bool = True) -> TaskSetup | None:
        working = self._choice
        while choice and len(self._tried) < MAX_RUNGS:
            self._tried.append(choice)
            self._choice = choice
            try:
                setup = self._assembler.assemble(choice)
            except (InstallFailed, BuildFailed) as failure:
                self._failure = self._failure or failure
                if not (choice := self._mend_install(failure)) and blindly:
                    if self._made:  # the last mend was the trouble, so go on without it
                        self._choice = working
                    choice = self._alternative()
                continue
            if all(setup != made for made, _ in self._made):
                self._made.append((setup, choice))
                return setup
            choice = self._alternative() if blindly else None
        return None

    def _changed(self, **changes: object) -> Choice | None:
        choice = self._choice.model_copy(update=changes)
        return None if choice in self._tried else choice

    def _alternative(self) -> Choice | None:
        untried = (self._changed(**change) for change in self._alternatives)
        return next(filter(None, untried), None) or (self._plain if self._plain not in self._tried else None)

    def _mend_install(self, failure: Exception) -> Choice | None:
        choice, output = self._choice, str(failure)
        if isinstance(failure, BuildFailed):
            needed = self._providers([output])
            return self._changed(build_added=tuple(sorted({*choice.build_added, *needed}))) or self._changed(
                build=False
            )
        required, testing, _ = self._survey.needs()
        optional = set(map(name_of, [*testing.requirements, *choice.added])) - set(map(name_of, required.requirements))
        optional -= {"pytest", *choice.dropped}
        if culprit := diagnosis.unbuildable(output):
            # Often only this interpreter lacks a wheel. Otherwise go without the package, and let the tests decide.
            older = self._neighbours(choice.python)[0]
            if older and culprit not in optional and choice.python == self._plain.python and not choice.dropped:
                return self._changed(python=older[0])
            python = self._plain.python if older and not choice.dropped else choice.python
            return self._changed(python=python, dropped=(*choice.dropped, culprit))
        if floor := re.search(r"does not satisfy Python>=(3\.\d+)", output):
            newer = (p for p in self._neighbours(choice.python)[1] if version_key(p) >= version_key(floor[1]))
            if python := next(newer, ""):
                return self._changed(python=python)
        if choice.locked and self._survey.locked():
            return self._changed(locked=False)
        if not choice.loose and diagnosis.mentioned(output, map(name_of, testing.requirements + testing.constraints)):
            return self._changed(loose=True)
        blamed = diagnosis.mentioned(output, optional)
        return self._changed(dropped=(*choice.dropped, blamed[0])) if blamed else None

    def _mend_run(self, symptoms: TrialProblems) -> Choice | None:
        choice, installed = self._choice, set(map(name_of, self._made[-1][0].environment.pins))
        declared = self._survey.declared_anywhere()
        # What only the start imports is needed too, or its tests would be red for want of a package.
        wanted = self._providers([*symptoms.errors, *symptoms.skips, *symptoms.start_errors])
        wanted += [declared[name] for reason in symptoms.skips for name in diagnosis.mentioned(reason, declared)]
        if added := {text for text in wanted if name_of(text) not in {*installed, *choice.dropped}} - {*choice.added}:
            return self._changed(added=tuple(sorted({*choice.added, *added})))
        if symptoms.broken and (last := diagnosis.outgrown(symptoms.errors)):
            older = (p for p in self._neighbours(choice.python)[0] if version_key(p) <= version_key(last))
            if (python := next(older, "")) and (mended := self._changed(python=python)):
                return mended
        if symptoms.broken and (mended := self._mend_tree(symptoms.errors)):
            return mended
        for reason in symptoms.skips:
            found = re.search(r"(?i)(?:py(?:thon)?\D{0,12}3[., ]*|\b3\.)(\d+)", reason)
            if found and (python := f"3.{found[1]}") in self._neighbours(choice.python)[1]:
                return self._changed(python=python)
        return None

    def _mend_tree(self, errors: Sequence[str]) -> Choice | None:
        choice, tree, suites = self._choice, self.change.fix, self._survey.suite_roots
        missing = (module for module in diagnosis.missing_modules(errors) if "." not in module)
        roots = {folders[0] for module in missing if (folders := self._folders_holding(module))}
        return self._changed(
            import_roots=tuple(sorted({*choice.import_roots, *roots})),
            variables=tuple(sorted((dict(choice.variables) | first_steps.variables(tree, suites, errors)).items())),
            commands=tuple(dict.fromkeys([*choice.commands, *first_steps.commands(tree, suites, errors)])),
        )

    def _providers(self, errors: Sequence[str]) -> list[str]:
        """Requirements for what the errors say is missing."""
        declared = self._survey.declared_anywhere()
        names = diagnosis.missing_tools(errors)
        for module in diagnosis.missing_modules(errors):
            name = diagnosis.provider(module, declared)
            if not name and not self._folders_holding(module):
                name = diagnosis.provider(module, self._ever_declared) or diagnosis.provider(module, self._brought_in)
            names += [name] if name else []
        fixtures = (fixture for error in errors for fixture in re.findall(r"fixture '(\w+)' not found", error))
        if any(fixtures) or any("unrecognized arguments" in error for error in errors):
            names += [name for name in declared if name.startswith("pytest-") and not names]
        return [declared.get(name, name) for name in names if name not in self._survey.own_names]

    def _folders_holding(self, module: str) -> list[str]:
        """Where in the tree a top-level module of this name is, shallowest first."""
        top = module.partition(".")[0]
        places = (re.match(rf"(.*?/)??{top}(/.*)?\.py$", path) for path in self.change.fix if top in path)
        return sorted({folder_of(f"{place[1] or ''}_") for place in places if place}, key=lambda f: (len(f), f))

    @cached_property
    def _brought_in(self) -> set[str]:
        return self._assembler.brought_in(self._choice)

    @cached_property
    def _ever_declared(self) -> set[str]:
        names: set[str] = set()
        own = set(self._survey.own_names)
        subject, patterns = self.change, declarations.FILE_PATTERNS
        at_start = (item for item in subject.start.items() if any(fnmatch(f"/{item[0]}", f"*/{p}") for p in patterns))
        for path, file in (*at_start, *subject.past_files(patterns)):
            name = "requirements.txt" if path.endswith((".txt", ".in")) else path.rpartition("/")[2]
            declared = declarations.read({name: file}, ".")
            names.update(map(name_of, declared.everything()))
            own.add(declared.name or "")
        return names - own
