"""Makes the twins (renamed copies) of many tasks, and remembers which repairs each repository's twins need."""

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

# A repository's tasks are made in waves of 1, 2, 8 and 32 tasks, and then all the rest.
_WAVE_STARTS = (0, 1, 3, 11, 43)
_MAX_REASON_LENGTH = 500


class TwinResult(FrozenModel):
    """What came of asking for one task's twin (a renamed copy)."""

    task: str
    # "refused" means that the task cannot have a twin, and "error" that taskmine's own machinery failed.
    outcome: Literal["made", "existing", "refused", "error"]
    twin: str | None = None  # the twin's id, if there is one
    reason: str = ""  # why there is no twin
    weak: bool | None = None  # whether the twin's solution is too like the original's to show memorisation
    measures: TwinMeasures | None = None


class _RepairNotes(Record):
    """The file in which a task set keeps the parts of a renaming that one repository's twins had to give up."""

    repairs: Strings = ()


class _TwinAttempt(NamedTuple):
    """The result for one task, and the parts of the renaming that its twin gave up."""

    result: TwinResult
    repairs: tuple[str, ...] = ()


class _KnownRepairs:
    """The repairs that earlier twins needed, by repository, kept in step with the task set's files."""

    def __init__(self, taskset: TaskSet, sources: Iterable[str]) -> None:
        self._taskset = taskset
        self.by_source: dict[str, tuple[str, ...]] = {}
        for source in sources:
            path = taskset.twin_notes(source)
            self.by_source[source] = documents.load(_RepairNotes, path).repairs if path.exists() else ()

    def add(self, source: str, repairs: Iterable[str]) -> None:
        """Add repairs to a repository's, and save them if any is new."""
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
    """Make a twin of each task, and return the results in the order of `ids`.

    A twin that this seed has already made is left as it is, unless `again` is set. Raises InputError if an id is itself
    a twin's, or if the task set's word list is malformed.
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
    """Make the twins of the tasks in `sources`, which names each task's repository, and yield the results.

    Each wave starts from the repairs of the waves before it, so that no twin depends on which worker finished first.
    """

    def attempt(task_id: str) -> _TwinAttempt:
        """Make one task's twin, and turn a refusal or an error into a result."""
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
    """Yield the tasks in growing groups: each repository's first task, then its next two, and so on."""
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
    """Return the result for a task whose twin could not be made."""
    reason = one_line(str(error), _MAX_REASON_LENGTH)
    return TwinResult(task=task_id, outcome="error" if isinstance(error, MachineryError) else "refused", reason=reason)
