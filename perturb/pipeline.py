"""Making the twins of many tasks, and keeping what repair learns of each repository."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import count
from typing import Literal

from taskmine.core import documents
from taskmine.core.atomic import remove_folder, write_file
from taskmine.core.documents import FrozenModel, Record, Strings
from taskmine.core.errors import InputError, MachineryError, TaskmineError, one_line
from taskmine.core.parallel import Workers
from taskmine.core.taskset import twin_id
from taskmine.curation.editor import TaskSetEditor
from taskmine.perturb.repair import NoTwin
from taskmine.perturb.thesaurus import WORD_LIST, Thesaurus
from taskmine.perturb.twinning import make_twin
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.twins.record import Measures, Twin


class Twinned(FrozenModel):
    task: str
    outcome: Literal["made", "existing", "refused", "error"]
    twin: str | None = None
    reason: str = ""
    weak: bool | None = None
    measures: Measures | None = None


class _Notes(Record):
    repairs: Strings = ()


def _waves(ids: list[str], source: Callable[[str], str]) -> Iterator[list[str]]:
    """Each starts from what those before it learnt, so no twin depends on which worker finished first."""
    counters = defaultdict[str, Iterator[int]](lambda: count(1))
    places = {name: next(counters[source(name)]) for name in ids}
    for low, high in ((0, 1), (1, 3), (3, 11), (11, 43), (43, len(ids))):
        if wave := [name for name in ids if low < places[name] <= high]:
            yield wave


def make_twins(
    editor: TaskSetEditor,
    ids: Sequence[str],
    seed: int,
    open_sandbox: Callable[[], Sandbox],
    workers: Workers,
    again: bool,
) -> list[Twinned]:
    taskset, rows, twins = editor.taskset, editor.ledger.candidates, editor.taskset.twins()
    if named := [name for name in ids if name in twins]:
        raise InputError(f"{named[0]} is itself a twin; name {twins[named[0]]}, with another --seed.")
    thesaurus = Thesaurus(taskset.twin_words)
    if not taskset.twin_words.exists():
        write_file(taskset.twin_words, WORD_LIST)

    def done(name: str, twin: Twin, outcome: Literal["made", "existing"]) -> Twinned:
        return Twinned(task=name, outcome=outcome, twin=twin_id(name, seed), weak=twin.weak, measures=twin.measures)

    results = {}
    for name in (name for name in ids if twin_id(name, seed) in twins):
        folder = taskset.task(twin_id(name, seed))
        if again:
            remove_folder(folder.root)
        else:
            results[name] = done(name, documents.load_json(Twin, folder.renaming), "existing")
    due = sorted(set(ids) - results.keys())
    paths = {source: taskset.twin_notes(source) for source in {rows[name].source for name in due}}
    learnt = {
        source: (documents.load(_Notes, path) if path.exists() else _Notes()).repairs for source, path in paths.items()
    }
    sandbox = open_sandbox() if due else None

    def one(name: str) -> tuple[Twinned, tuple[str, ...]]:
        assert sandbox
        try:
            twin = make_twin(sandbox, taskset, name, thesaurus, seed, learnt[rows[name].source])
        except (NoTwin, TaskmineError) as error:
            outcome: Literal["refused", "error"] = "error" if isinstance(error, MachineryError) else "refused"
            return Twinned(task=name, outcome=outcome, reason=one_line(str(error), 500)), ()
        return done(name, twin, "made"), twin.repairs

    for wave in _waves(due, lambda name: rows[name].source):
        with closing(workers.results(one, wave, "Renaming", sandbox.abort if sandbox else lambda: None)) as made:
            outcomes = sorted(made, key=lambda pair: pair[0].task)
        for result, repairs in outcomes:
            results[result.task], source = result, rows[result.task].source
            if not set(repairs) <= set(learnt[source]):
                learnt[source] = tuple(sorted({*learnt[source], *repairs}))
                documents.save(_Notes(repairs=learnt[source]), paths[source])
    return [results[name] for name in ids]
