"""The steps that turn one commit into a saved task. `CommitHarvester.harvest` calls them in order."""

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
    """Turns commits of one repository into tasks, one commit for each call of `harvest`. It is thread-safe."""

    repository: Repository
    taskset: TaskSet
    settings: RepositorySettings
    sandbox: Sandbox
    notes: SuiteNotes
    holdout_guard: HoldoutGuard

    def harvest(self, pair: Pair, row: Candidate) -> None:
        """Validate one commit by running its tests, draft its prompt, and save it as a task in the task set.

        `row` is the commit's entry in candidates.jsonl. It carries any role or prompt that the user has already given
        the commit. Raises Rejected if the commit does not make a task, and MachineryError if a failure of taskmine
        itself prevents an answer.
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
        """Return the role of a new task: "train" (for training), "dev" (for tuning) or "holdout" (for measuring only).

        The role is "train" if `row` already has that role. It is "dev" if the task may already have been used for
        tuning or training. Otherwise it is "holdout".
        """
        if row.role == "train":
            return "train"
        if self.holdout_guard.refusal_reason(row):
            return "dev"
        return "holdout"

    def _draft_prompt(self, pair: Pair, row: Candidate, change: Change, evidence: Evidence) -> str:
        """Draft a prompt from the commit. If `row` already has a prompt by a person or a model, return that instead."""
        if row.prompt_by != "draft":
            return row.prompt
        messages = read_messages(self.repository, pair.commit)
        return draft_prompt(change, messages.texts, messages.people, evidence)
