"""The stages that take one commit to a published task. `CommitHarvester.harvest` names them in order."""

from dataclasses import dataclass
from functools import partial

from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskSet
from taskmine.curation.roles import HoldoutGuard
from taskmine.mining.checkout import Checkout
from taskmine.mining.commits import read_messages
from taskmine.mining.pairs import Pair
from taskmine.mining.repository import Repository
from taskmine.prompts.drafts import draft_prompt
from taskmine.prompts.evidence import collect_evidence
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.packaging.task_folder import publish
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.records.task import Role
from taskmine.tasks.validation.record import TaskMetadata
from taskmine.tasks.validation.stages import validate


@dataclass(frozen=True)
class CommitHarvester:
    """A maker of tasks from the commits of one repository. Threads can share one."""

    repository: Repository
    taskset: TaskSet
    settings: RepositorySettings
    sandbox: Sandbox
    notes: SuiteNotes
    holdout_guard: HoldoutGuard

    def harvest(self, pair: Pair, row: Candidate) -> None:
        """Make a task from one commit. `row` is its entry in the ledger, with any role and prompt the curator gave it.

        Raises Rejected if the commit is no task, and MachineryError if we cannot tell.
        """
        change = self._read_change(pair)
        with validate(self.sandbox, self.taskset, change, self._metadata(pair, row), self.notes) as task:
            evidence = collect_evidence(task.change, task.snapshot, task.why_red, task.listed, task.import_roots)
            prompt = self._draft_prompt(pair, row, task.change, evidence)
            publish(self.taskset, task.pending, prompt, evidence)

    def _read_change(self, pair: Pair) -> Change:
        parent = pair.commit.parents[0]
        start = Checkout(self.repository, parent)
        fix = Checkout(self.repository, pair.commit.sha)
        return Change(
            start=start.files,
            fix=fix.files,
            settings=self.settings,
            day=pair.commit.committed_at.date(),
            earlier_tests=pair.earlier_tests,
            last_tag=partial(self.repository.last_tag, parent),
            past_files=self.repository.past_files,
            repository=str(self.repository.path),
            unavailable=tuple(sorted({*start.unavailable, *fix.unavailable})),
        )

    def _metadata(self, pair: Pair, row: Candidate) -> TaskMetadata:
        depth = self.repository.depth(pair.commit.sha)
        return TaskMetadata(
            id=pair.id,
            source=self.repository.name,
            base_commit=pair.commit.parents[0],
            fix_commit=pair.commit.sha,
            depth=depth,
            role=self._role(row.model_copy(update={"depth": depth})),
        )

    def _role(self, row: Candidate) -> Role:
        """Return train if the curator chose that, else dev if the task can no longer be held out, else holdout."""
        if row.role == "train":
            return "train"
        if self.holdout_guard.refusal_reason(row):
            return "dev"
        return "holdout"

    def _draft_prompt(self, pair: Pair, row: Candidate, change: Change, evidence: Evidence) -> str:
        """Return a prompt drafted from the commit, unless a curator or a model has already written one for it."""
        if row.prompt_by != "draft":
            return row.prompt
        messages = read_messages(self.repository, pair.commit)
        return draft_prompt(change, messages.texts, messages.people, evidence)
