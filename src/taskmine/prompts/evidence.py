"""Collecting a task's `Evidence`: facts about its fix and tests that say what a prompt must and must not contain."""

from collections.abc import Collection, Mapping, Sequence

from taskmine.core import documents
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree
from taskmine.languages.code import read_code
from taskmine.prompts import giveaways, hidden_tests
from taskmine.prompts.copies import find_copies
from taskmine.prompts.documentation import count_changelog_entries
from taskmine.prompts.needs import Needs
from taskmine.prompts.prompt_checks import comparable_text
from taskmine.prompts.reading import added_lines
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.rules.overlay import overlay
from taskmine.tasks.secrets import find_secrets

_MAX_RED_TESTS = 30


def collect_evidence(
    change: Change, snapshot: Tree, why_red: Mapping[str, str], listed: Collection[str], roots: Sequence[str]
) -> Evidence:
    """Study a validated change, and return the facts about what its prompt must mention and must not give away.

    `snapshot` is the code that an agent starts from. `why_red` maps each fail_to_pass test to its failure message
    before the fix. `listed` has all the fail_to_pass and pass_to_pass tests. `roots` are the folders from which modules
    are imported.
    """
    needs = Needs(change, why_red, listed, roots)
    interface = comparable_text("\n".join(need.statement for need in needs.found))
    red_tests = hidden_tests.describe_red_tests(change, why_red)
    test_code = "".join(red.code for red in red_tests)
    files = [
        giveaways.FileStatements(
            source_statements(path, change.start.get(path)), source_statements(path, change.fix.get(path))
        )
        for path in change.source_paths
    ]
    fix_lines = giveaways.distinctive_fix_lines(change, files)
    fixed_files = {path: change.fix[path] for path in change.paths if path in change.fix}
    return Evidence(
        needs=tuple(needs.found),
        internals=tuple(sorted(needs.internals)),
        red=tuple(red_tests[:_MAX_RED_TESTS]),
        source_paths=tuple(change.source_paths),
        # A line is no leak if the prompt has to quote it in its list of what the tests need.
        fix_lines=tuple(line for line in fix_lines if comparable_text(line) not in interface),
        fix_words=tuple(giveaways.words_of_tiny_fix(files, interface)),
        inner_names=tuple(giveaways.implementation_names(change, files, interface + test_code)),
        changed_expectations=tuple(hidden_tests.changed_expectations(change, why_red)),
        changelog_entries=count_changelog_entries(change),
        test_lines=tuple(hidden_tests.hidden_test_lines(snapshot, red_tests)),
        test_names=tuple(hidden_tests.hidden_test_names(why_red)),
        copies=tuple(find_copies(change, snapshot, fix_lines, red_tests)),
        secrets=tuple(dict.fromkeys([*find_secrets(snapshot), *find_secrets(fixed_files)])),
    )


def source_statements(path: str, file: File | None) -> list[str]:
    """Return the lines of a source file that do something, which leaves out comments, imports and signatures.

    For a file that is not code, every line that is not blank is returned. A missing file has no lines.
    """
    parsed = read_code(path, file)
    if parsed:
        return parsed.statements
    return [line.strip() for line in added_lines(None, file)]


def stored_change(stored: StoredTask, settings: RepositorySettings) -> Change:
    """Rebuild the `Change` (the code before and after the fix) of a saved task, from the task's files.

    The code after the fix is the task's solution with the hidden tests copied over it.
    """
    fix = overlay(stored.solution or stored.start, stored.hidden, stored.task.delete)
    return Change(stored.start, fix, settings)


def collect_stored_evidence(stored: StoredTask, settings: RepositorySettings) -> Evidence:
    """Recompute a saved task's `Evidence`: the facts about what its prompt must mention and must not reveal.

    The facts come from the task's current files. No test is run, so the tests' failure messages are copied from the
    existing evidence.json, if there is one. Nothing is saved.
    """
    task = stored.task
    saved_messages = {}
    if stored.folder.evidence.exists():
        saved = documents.load_json(Evidence, stored.folder.evidence)
        saved_messages = {red.test: red.message for red in saved.red}
    why_red = {test: saved_messages.get(test, "") for test in task.fail_to_pass}
    roots = task.recipe.import_roots if task.recipe else ("src",)
    change = stored_change(stored, settings)
    return collect_evidence(change, stored.start, why_red, task.fail_to_pass + task.pass_to_pass, roots)


def load_evidence(stored: StoredTask, settings: RepositorySettings) -> Evidence:
    """Return the facts about what a task's prompt must mention and must not give away.

    They are read from the task's evidence.json, or computed from the task's other files if that is missing.
    """
    if stored.folder.evidence.exists():
        return documents.load_json(Evidence, stored.folder.evidence)
    return collect_stored_evidence(stored, settings)
