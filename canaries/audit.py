"""Running an audit, which checks whether a model has seen the tasks. `Auditor.audit` calls each check in turn."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from taskmine.agents.agent import Agent, ModelChoice
from taskmine.agents.messages import Message
from taskmine.agents.meter import BudgetSpent, Meter, RunStopped
from taskmine.canaries.blind import check_blind_attempts
from taskmine.canaries.drift import check_drift
from taskmine.canaries.episodes import AuditEpisodes
from taskmine.canaries.findings import Audit, CheckName, Finding
from taskmine.canaries.probe import probe_model
from taskmine.canaries.registry import Canary
from taskmine.canaries.saturation import check_saturation
from taskmine.canaries.scan import scan_traces
from taskmine.canaries.self_check import self_check
from taskmine.canaries.twin_gap import check_twin_gap
from taskmine.core import documents
from taskmine.core.agent_settings import Budget
from taskmine.core.errors import TaskmineError
from taskmine.core.taskset import TaskSet
from taskmine.runs.running import EpisodeRunner
from taskmine.runs.schedule import PlannedEpisode
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.records.episodes import Episode, read_episodes
from taskmine.tasks.records.task import StoredTask, taskset_digest
from taskmine.tasks.twins.record import Twin

_PROBE_REPLY_TOKENS = 2000
_HARNESSES_WITHOUT_A_MODEL = ("oracle", "nop")


@dataclass
class Auditor:
    """Runs one audit, which checks whether a model has seen the tasks and whether the tasks still work.

    A failure of the sandbox or of the model does not end the audit. Its message is appended to `errors`, and the checks
    that it prevented are reported as not run.
    """

    taskset: TaskSet
    tasks: Sequence[StoredTask]  # The originals and their twins.
    canaries: Sequence[Canary]
    runner: EpisodeRunner
    open_self_check_sandbox: Callable[[], AbstractContextManager[Sandbox]]
    agents: Sequence[Agent]  # One agent that sees only prompts and one that sees code. Empty if no model is named.
    # This filters planned attempts down to those whose tasks may be sent to the model, and logs those tasks as sent.
    approve_sending: Callable[[Sequence[PlannedEpisode]], list[PlannedEpisode]]
    errors: list[str] = field(default_factory=list)
    _probe_met_error: bool = field(default=False, init=False)

    def audit(self, now: datetime, days: int, repeats: int) -> Audit:
        """Run every check of the audit, and return the results without saving them.

        The checks for memorised tasks use only the attempts made in the `days` days before `now`. If the user named a
        model, any attempts that those checks still lack are run first. `repeats` is how many attempts are wanted on
        each twin and on each task that has a twin.
        """
        since = (now - timedelta(days=days)).isoformat(timespec="seconds")
        soundness = self._self_check()
        evidence = self._load_evidence(soundness, since)
        canary_probe = self._canary_probe()
        evidence = self._run_missing_episodes(evidence, repeats)
        findings = (
            scan_traces(self._model_traces(evidence.episodes), self.canaries),
            canary_probe,
            self._twin_gap(evidence),
            self._blind_check(evidence),
            soundness,
            check_drift(evidence.episodes, since),
            check_saturation(evidence.for_saturation(), since),
        )
        return self._make_record(now, evidence, findings)

    @property
    def _model(self) -> ModelChoice | None:
        """Return the model that is being audited, or None if the user named none."""
        return self.agents[0].model if self.agents else None

    def _self_check(self) -> Finding:
        """Check that each task still works and leaks no answer.

        If the tests cannot be run, the error is appended to `self.errors` and is not raised.
        """
        if not self.tasks:
            return _not_run("self_check", "No task is kept or ready.")
        try:
            with self.open_self_check_sandbox() as sandbox:
                finding, errors = self_check(sandbox, self.tasks, self.runner.settings, self.runner.workers)
        except TaskmineError as error:
            self.errors.append(str(error))
            return _not_run("self_check", str(error))
        self.errors.extend(errors)
        return finding

    def _load_evidence(self, soundness: Finding, since: str) -> AuditEpisodes:
        """Load the recorded attempts, and select the tasks whose results the audit can trust.

        `soundness` is the result of checking that each task still works. Broken tasks and their twins are left out. A
        twin is also left out if it differs too little from its original. `since` is an ISO time, and older attempts are
        not used to show that a model has seen a task.
        """
        sound = {}
        for stored in self.tasks:
            if stored.task.id not in soundness.advice and not _is_weak_twin(stored):
                sound[stored.task.id] = stored
        usable = {}
        for task_id, stored in sound.items():
            if not stored.task.twin_of or stored.task.twin_of in sound:
                usable[task_id] = stored
        model_name = str(self._model.endpoint) if self._model else None
        return AuditEpisodes(usable, read_episodes(self.taskset), since, model_name)

    def _canary_probe(self) -> Finding:
        """Check whether the audited model can complete any canary (a random string planted in private text).

        The check is reported as not run if there is no model or no canary, or if the model cannot be asked. An error in
        asking is appended to `self.errors`.
        """
        model = self._model
        if model is None:
            return _not_run("canary_probe", self._why_evidence_is_missing())
        if not self.canaries:
            return _not_run("canary_probe", "There was no canary before this audit.")
        try:
            return probe_model(partial(self._ask, model), self.canaries)
        except TaskmineError as error:
            self.errors.append(str(error))
            self._probe_met_error = True
        except BudgetSpent:
            self.errors.append(f"{model.endpoint} did not answer in time.")
            self._probe_met_error = True
        except RunStopped:
            # The user's cap on tokens was reached, which is no error.
            pass
        return _not_run("canary_probe", self._why_evidence_is_missing())

    def _ask(self, model: ModelChoice, question: str) -> str:
        """Send one question to `model`, and return its reply followed by its reasoning text.

        The tokens that are used count towards the audit's limit.
        """
        reply_tokens = min(_PROBE_REPLY_TOKENS, model.sampling.reply_tokens)
        sampling = model.sampling.model_copy(update={"reply_tokens": reply_tokens})
        meter = Meter(Budget(), self.runner.run_budget)
        reply = model.client.complete([Message("user", question)], sampling, meter=meter)
        return f"{reply.message.text}\n{reply.reasoning}"

    def _run_missing_episodes(self, evidence: AuditEpisodes, repeats: int) -> AuditEpisodes:
        """Run the attempts that the audit still needs, and return `evidence` with the new attempts added.

        Each original task needs one attempt from the prompt alone. Each twin and its original need `repeats` ordinary
        attempts. Errors are appended to `self.errors`. Nothing is run if the user named no model, or if `_canary_probe`
        could not reach the model.
        """
        if self._model is None or self._probe_met_error:
            return evidence
        # The blind agent comes first: its episodes are the cheapest, so they are done before the cap is reached.
        planned = []
        for agent in self.agents:
            planned.extend(evidence.plan_missing(self.runner.folder.root.name, agent, repeats, self.runner.settings))
        if planned:
            try:
                summary = self.runner.run(self.approve_sending(planned))
                if summary.errors:
                    self.errors.append(summary.first_error)
            except TaskmineError as error:
                self.errors.append(str(error))
        return replace(evidence, episodes=read_episodes(self.taskset))

    def _model_traces(self, episodes: Sequence[Episode]) -> list[Path]:
        """Return the paths of the JSON transcripts of agents' attempts.

        The `oracle` and `nop` agents call no model, so their transcripts are left out. `episodes` says which agent made
        each attempt.
        """
        without_model = set()
        for episode in episodes:
            if not episode.setup.model and episode.setup.harness in _HARNESSES_WITHOUT_A_MODEL:
                without_model.add(episode.id)
        traces = sorted(self.taskset.results.glob("*/traces/[!.]*.json"))
        return [trace for trace in traces if trace.stem not in without_model]

    def _twin_gap(self, evidence: AuditEpisodes) -> Finding:
        """Check whether a model does better on the original tasks than on their renamed twins."""
        if not evidence.tasks_for_twin_gap():
            return _not_run("twin_gap", "No task has a twin that is not weak; run `taskmine twin`.")
        finding = check_twin_gap(evidence.for_twin_gap())
        if finding is None:
            return _not_run("twin_gap", self._why_evidence_is_missing())
        return finding

    def _blind_check(self, evidence: AuditEpisodes) -> Finding:
        """Check whether a model solves any task from its prompt alone."""
        episodes = evidence.for_blind_check()
        if not episodes:
            return _not_run("blind", self._why_evidence_is_missing())
        return check_blind_attempts(episodes, len(evidence.originals()))

    def _why_evidence_is_missing(self) -> str:
        """Return a sentence that tells the user why a check has no model output to examine."""
        if not self.agents:
            return "It needs evidence from this period; name a model with --model."
        if self.runner.run_budget.is_spent:
            return "The token cap was reached first; raise --max-total-tokens."
        if self.errors:
            return self.errors[-1]
        return "No task could be played."

    def _make_record(self, now: datetime, evidence: AuditEpisodes, findings: tuple[Finding, ...]) -> Audit:
        """Build the `Audit` record that stores `findings`, which are the results of the checks."""
        return Audit(
            id=f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}",
            time=now.isoformat(timespec="seconds"),
            since=evidence.since,
            model=evidence.model,
            taskset_digest=taskset_digest(self.taskset),
            tasks=sum(not stored.task.twin_of for stored in self.tasks),
            alarm=any(finding.is_alarm for finding in findings),
            checks=findings,
            errors=tuple(dict.fromkeys(self.errors)),
            tokens=self.runner.run_budget.tokens,
        )


def _not_run(name: CheckName, reason: str) -> Finding:
    """Return a result with the status "not_run" for the check `name`."""
    return Finding(name=name, status="not_run", reason=reason)


def _is_weak_twin(stored: StoredTask) -> bool:
    """Return whether a task is a twin that is so like its original that a memorised fix might still solve it."""
    if not stored.task.twin_of:
        return False
    return documents.load_json(Twin, stored.folder.renaming).weak
