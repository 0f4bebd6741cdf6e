"""Makes the twins (renamed copies) of many tasks.

If part of a renaming must be undone for a twin's tests to pass, that repair is saved, and is reused for the other tasks
of the same repository.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import pairwise
from typing import Literal, NamedTuple

from taskmine.core import documents
from taskmine.core.atomic import remove_folder, write_file
from taskmine.core.documents import FrozenModel, Record, Strings
from taskmine.core.errors import InputError, MachineryError, TaskmineError, one_line
from taskmine.core.parallel import Workers
from taskmine.core.taskset import TaskSet, twin_id
from taskmine.curation.editor import TaskSetEditor
from taskmine.perturb.repair import NoTwin
from taskmine.perturb.thesaurus import WORD_LIST_TEMPLATE, Thesaurus
from taskmine.perturb.twinning import make_twin
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.twins.record import Twin, TwinMeasures

# A repository's twins are made in waves (batches) of 1, 2, 8 and 32 tasks, and then all the rest.
_WAVE_STARTS = (0, 1, 3, 11, 43)
_MAX_REASON_LENGTH = 500


class TwinResult(FrozenModel):
    """The outcome of trying to make one task's twin (a renamed copy): the twin's id, or why there is no twin."""

    task: str
    # "refused" means that the task cannot have a twin, and "error" that taskmine's own machinery failed.
    outcome: Literal["made", "existing", "refused", "error"]
    twin: str | None = None  # the twin's id, if there is one
    reason: str = ""  # why there is no twin
    weak: bool | None = None  # whether the twin's solution is too like the original's to show memorisation
    measures: TwinMeasures | None = None


class _RepairNotes(Record):
    """The contents of a task set's `twins/SOURCE.yaml`, which lists the repairs that one repository's twins needed.

    A repair is a line such as `freeze size`, which undoes a part of the renaming that broke a test.
    """

    repairs: Strings = ()


class _TwinAttempt(NamedTuple):
    """The result of trying to make one task's twin, and the parts of the renaming that were undone for its tests."""

    result: TwinResult
    repairs: tuple[str, ...] = ()


class _KnownRepairs:
    """The repairs that each repository's earlier twins needed. The task set stores these repairs on disk.

    A repair undoes a part of the renaming that broke a test. For example, `freeze size` keeps the name `size`.
    """

    def __init__(self, taskset: TaskSet, sources: Iterable[str]) -> None:
        self._taskset = taskset
        self.by_source: dict[str, tuple[str, ...]] = {}
        for source in sources:
            path = taskset.twin_notes(source)
            self.by_source[source] = documents.load(_RepairNotes, path).repairs if path.exists() else ()

    def add(self, source: str, repairs: Iterable[str]) -> None:
        """Add `repairs` to those known for the repository named `source`, and save the list to disk if it grew."""
        known = set(self.by_source[source])
        if not known.issuperset(repairs):
            self.by_source[source] = tuple(sorted(known.union(repairs)))
            documents.save(_RepairNotes(repairs=self.by_source[source]), self._taskset.twin_notes(source))


def make_twins(
    editor: TaskSetEditor,
    ids: Sequence[str],
    seed: int,
    open_sandbox: Callable[[], Sandbox],
    workers: Workers,
    again: bool,
) -> list[TwinResult]:
    """Add a twin of each task in `ids` to the task set, and return the results in the same order.

    An existing twin with this seed is kept by default. With `again`, that twin is deleted and made anew. The call also
    creates the file for the user's own synonyms, if that file is missing.

    Raises InputError if an id belongs to a twin, or if the synonym file is malformed.
    """
    taskset = editor.taskset
    original_of = taskset.twins()
    for task_id in ids:
        if task_id in original_of:
            raise InputError(f"{task_id} is itself a twin; name {original_of[task_id]}, with another --seed.")
    thesaurus = Thesaurus(taskset.twin_words)
    if not taskset.twin_words.exists():
        write_file(taskset.twin_words, WORD_LIST_TEMPLATE)

    results = {}
    for task_id in ids:
        if twin_id(task_id, seed) not in original_of:
            continue
        folder = taskset.task(twin_id(task_id, seed))
        if again:
            remove_folder(folder.root)
        else:
            results[task_id] = _success(task_id, seed, documents.load_json(Twin, folder.renaming), "existing")

    sources = {task_id: editor.ledger.candidates[task_id].source for task_id in ids if task_id not in results}
    if sources:
        repairs = _KnownRepairs(taskset, set(sources.values()))
        for result in _make_in_waves(open_sandbox(), workers, taskset, thesaurus, seed, sources, repairs):
            results[result.task] = result
    return [results[task_id] for task_id in ids]


def _make_in_waves(
    sandbox: Sandbox,
    workers: Workers,
    taskset: TaskSet,
    thesaurus: Thesaurus,
    seed: int,
    sources: Mapping[str, str],
    repairs: _KnownRepairs,
) -> Iterator[TwinResult]:
    """Make a twin of each task in `sources`, and yield the results. The tasks of one batch run in parallel.

    `sources` maps each task's id to the name of its repository. `repairs` lists the parts of the renaming that were
    undone in earlier twins. The call adds to `repairs` only between batches, so that no twin depends on which worker
    finished first.
    """

    def attempt(task_id: str) -> _TwinAttempt:
        """Make one task's twin and return the outcome. NoTwin and TaskmineError become a failed result."""
        try:
            twin = make_twin(sandbox, taskset, task_id, thesaurus, seed, repairs.by_source[sources[task_id]])
        except (NoTwin, TaskmineError) as error:
            return _TwinAttempt(_failure(task_id, error))
        return _TwinAttempt(_success(task_id, seed, twin, "made"), twin.repairs)

    for wave in _split_into_waves(sources):
        with closing(workers.results(attempt, wave, "Renaming", sandbox.abort)) as finished:
            attempts = list(finished)
        for result, new_repairs in attempts:
            repairs.add(sources[result.task], new_repairs)
            yield result


def _split_into_waves(sources: Mapping[str, str]) -> Iterator[list[str]]:
    """Yield batches of task ids. `sources` maps each task's id to the name of its repository.

    The first batch has 1 task from each repository. The next batches have up to 2, 8 and 32 more from each, and the
    last has all the rest.
    """
    counts: Counter[str] = Counter()
    place_in_repository = {}
    for task_id, source in sorted(sources.items()):
        place_in_repository[task_id] = counts[source]
        counts[source] += 1
    for start, end in pairwise((*_WAVE_STARTS, len(sources))):
        wave = [task_id for task_id, place in place_in_repository.items() if start <= place < end]
        if wave:
            yield wave


def _success(task_id: str, seed: int, twin: Twin, outcome: Literal["made", "existing"]) -> TwinResult:
    """Return the result for a task that has a twin."""
    return TwinResult(
        task=task_id, outcome=outcome, twin=twin_id(task_id, seed), weak=twin.weak, measures=twin.measures
    )


def _failure(task_id: str, error: Exception) -> TwinResult:
    """Return the result for a task whose twin could not be made: "error" for a MachineryError, or else "refused"."""
    reason = one_line(str(error), _MAX_REASON_LENGTH)
    return TwinResult(task=task_id, outcome="error" if isinstance(error, MachineryError) else "refused", reason=reason)
