"""Finding the names and strings that a task's tests use but its starting code lacks. The prompt has to give these."""

from collections.abc import Collection, Sequence

from taskmine.prompts.graded_code import GradedCodeUsage
from taskmine.prompts.needed_names import NeededNameFinder
from taskmine.prompts.needed_texts import NeededTextFinder
from taskmine.prompts.reading import old_source_text, parsed_edits
from taskmine.tasks.changes.change import Change


class Needs:
    """The things that a fix adds and its tests depend on.

    `found` lists the public modules, names, parameters and exact strings, which a prompt can fairly ask for.
    `internals` holds the private names and mocked imports. Those are unfair to ask for, since another correct fix may
    not have them.
    """

    def __init__(
        self, change: Change, fail_to_pass: Collection[str], graded_tests: Collection[str], import_roots: Sequence[str]
    ) -> None:
        usage = GradedCodeUsage(change, fail_to_pass, graded_tests)
        edits = list(parsed_edits(change))
        old_source = old_source_text(change)

        names = NeededNameFinder(change, usage, old_source, import_roots)
        for edit in edits:
            names.examine(edit)
        given_keys: set[str] = set()
        for need in names.needs:
            given_keys.update(need.keys)
        texts = NeededTextFinder(usage, old_source, given_keys).find(change, edits)

        self.found = list(dict.fromkeys([*names.needs, *texts]))
        self.internals = names.internals
