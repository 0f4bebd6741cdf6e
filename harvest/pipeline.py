"""A harvest: take the pairs that are new, validate them in parallel, and record each verdict as it comes."""

import time
import traceback
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial

from harvest import history, measures, prompts
from harvest.checkout import Checkout
from harvest.pairs import Pair
from harvest.repository import Repository
from harvest.selection import duplicate_of
from harvest.summary import Summary, summarise
from sandbox.ecosystem import NoEnvironment
from sandbox.isolation import Sandbox
from tasks.packaging.packager import Label, make_task
from tasks.records import table
from tasks.records.ledger import Candidate, Ledger
from tasks.records.task import StoredTask, Task
from tasks.validation.change import Change
from tasks.validation.rejection import Rejected
from tasks.validation.scope import SuiteSizes
from workspace import cache
from workspace.errors import InputError, TaskmineError, one_line
from workspace.settings import RepositorySettings
from workspace.taskset import TaskSet

_TABLE_SECONDS = 30  # how often a long harvest refreshes the curator's table


@dataclass
class Harvest:
    repository: Repository
    taskset: TaskSet
    settings: RepositorySettings
    open_sandbox: Callable[[], Sandbox]  # called only if there is something to run
    jobs: int
    progress: bool = False

    def run(self, pairs: Sequence[Pair]) -> Summary:
        with self.taskset.locked():
            ledger = Ledger(self.taskset.ledger)
            table.read(self.taskset.table)  # a broken table is reported before the long part, not after it
            tried: set[str] = set()
            try:
                # A second round only comes when a change was no task, and a cherry-pick of it may be one.
                while due := self._triage(pairs, ledger, tried):
                    tried.update(pair.id for pair, _ in due)
                    self._record_verdicts(due, ledger)
            finally:
                ledger.tidy()
                table.write(self.taskset.table, ledger.candidates.values())
        rows = [ledger.candidates[pair.id] for pair in pairs]
        return summarise(self.repository.name, str(self.taskset.root), rows, len(tried))

    def _record_verdicts(self, due: list[tuple[Pair, Candidate]], ledger: Ledger) -> None:
        written = time.monotonic()
        with closing(self._validate_all(due)) as verdicts:
            for row in verdicts:
                ledger.record([row])
                if time.monotonic() - written > _TABLE_SECONDS:
                    with suppress(InputError):  # the curator is halfway through an edit; the last write will say so
                        table.write(self.taskset.table, ledger.candidates.values())
                    written = time.monotonic()

    @cached_property
    def _sandbox(self) -> Sandbox:
        return self.open_sandbox()

    @cached_property
    def _settings_digest(self) -> str:
        """A rejection stands until a setting changes that could overturn it."""
        return cache.digest(
            self.settings.model_dump(exclude={"min_lines", "max_lines", "budget"}, exclude_defaults=True)
        )

    def _triage(self, pairs: Sequence[Pair], ledger: Ledger, tried: set[str]) -> list[tuple[Pair, Candidate]]:
        """Record what the filters rejected, and give the pairs that still need a verdict, newest first."""
        originals = {row.fingerprint: row.id for row in ledger.candidates.values() if row.is_task}
        filtered, due = [], []
        for pair in pairs:
            known = ledger.candidates.get(pair.id)
            if known and known.is_task and self.taskset.task(pair.id).record.exists():
                continue
            if known and known.status == "rejected" and known.judged_under == self._settings_digest:
                continue
            if known and pair.id in tried:  # an error, which is retried next time
                originals.setdefault(known.fingerprint, known.id)
                continue
            commit, rejected = pair.commit, pair.rejected
            row = Candidate(
                id=pair.id,
                source=self.repository.name,
                status="rejected",
                commit=commit.sha,
                date=commit.moment.isoformat(),
                subject=commit.subject,
                lines=pair.lines,
            )
            if not rejected:
                mark = (known and known.fingerprint) or measures.fingerprint(self.repository, pair)
                row = row.model_copy(update={"fingerprint": mark})
                if (original := originals.setdefault(mark, pair.id)) != pair.id:
                    rejected = duplicate_of(original)
            if rejected:
                filtered.append(row.model_copy(update={"code": rejected.code, "reason": str(rejected)}))
            else:
                due.append((pair, row.model_copy(update={"judged_under": self._settings_digest})))
        ledger.record(filtered)
        return due[::-1]

    def _validate_all(self, due: list[tuple[Pair, Candidate]]) -> Generator[Candidate, None, None]:
        from tqdm import tqdm

        sandbox, sizes = self._sandbox, SuiteSizes(self.taskset.suite_size(self.repository.name))
        bar = tqdm(total=len(due), desc="Validating", unit="candidate", disable=None if self.progress else True)
        with bar, ThreadPoolExecutor(self.jobs) as pool:
            try:
                for future in as_completed([pool.submit(self._judge, sandbox, sizes, *item) for item in due]):
                    yield future.result()
                    bar.update()
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                sandbox.abort()
                raise

    def _judge(self, sandbox: Sandbox, sizes: SuiteSizes, pair: Pair, row: Candidate) -> Candidate:
        """One candidate's verdict. Whatever goes wrong with it, the harvest goes on."""
        try:
            task = self._task(sandbox, sizes, pair)
            functions, complexity = measures.changed_functions(self.repository, pair)
            return row.as_task(task).model_copy(update={"functions": functions, "complexity": complexity})
        except Rejected as rejected:
            return row.model_copy(update={"code": rejected.code, "reason": str(rejected)})
        except Exception as error:
            code = "no_environment" if isinstance(error, NoEnvironment) else "machinery"
            cache.write_log(pair.id, f"{getattr(error, 'log', '')}\n{traceback.format_exc()}")
            reason = str(error) if isinstance(error, TaskmineError) else one_line(f"{type(error).__name__}: {error}")
            return row.model_copy(update={"status": "error", "code": code, "reason": reason})

    def _task(self, sandbox: Sandbox, sizes: SuiteSizes, pair: Pair) -> Task:
        if self.taskset.task(pair.id).record.exists():  # an interrupted harvest got this far
            return StoredTask.load(self.taskset, pair.id).task
        repository, commit, parent = self.repository, pair.commit, pair.commit.parents[0]
        start, fix = Checkout(repository, parent), Checkout(repository, commit.sha)
        last_tag = partial(repository.last_tag, parent)
        change = Change(
            start.files,
            fix.files,
            self.settings,
            commit.moment.date(),
            pair.earlier_tests,
            last_tag,
            repository.past_files,
        )
        prompt = prompts.draft(history.messages(repository, commit))
        unavailable = tuple(sorted({*start.unavailable, *fix.unavailable}))
        label = Label(pair.id, prompt, repository.name, parent, commit.sha, unavailable, prompts.warnings(prompt))
        return make_task(sandbox, self.taskset, change, label, sizes)
