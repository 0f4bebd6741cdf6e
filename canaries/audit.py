"""One audit, from its checks to its record, its page and its advice."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import get_args

from taskmine.agents.agent import Agent, ModelChoice
from taskmine.agents.meter import BudgetSpent, Meter, Stopped
from taskmine.agents.models import Message
from taskmine.canaries import trends
from taskmine.canaries.episodes import BLIND, AuditEpisodes
from taskmine.canaries.findings import Audit, CheckName, Finding
from taskmine.canaries.probe import probe
from taskmine.canaries.registry import Canary
from taskmine.canaries.scan import scan
from taskmine.canaries.self_check import self_check
from taskmine.canaries.twin_gap import twin_gap
from taskmine.core import documents
from taskmine.core.agent_settings import Budget
from taskmine.core.errors import TaskmineError
from taskmine.core.taskset import TaskSet
from taskmine.curation.editor import TaskSetEditor
from taskmine.pages.report import write_page
from taskmine.runs.running import EpisodeRunner
from taskmine.runs.schedule import PlannedEpisode
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.records.episodes import read_episodes
from taskmine.tasks.records.task import StoredTask, taskset_digest
from taskmine.tasks.twins.record import Twin

_PROBE_TOKENS = 2000
_SHOWN_AUDITS = 24


@dataclass
class Auditor:
    taskset: TaskSet
    tasks: Sequence[StoredTask]  # originals and twins
    canaries: Sequence[Canary]
    runner: EpisodeRunner
    checking_sandbox: Callable[[], AbstractContextManager[Sandbox]]
    agents: Sequence[Agent]  # the blind one and the one for twins, if a model is named
    before_sending: Callable[
        [list[PlannedEpisode]], list[PlannedEpisode]
    ]  # records the exposure, and gives the jobs that may be played
    errors: list[str] = field(default_factory=list)

    def audit(self, now: datetime, days: int, repeats: int) -> Audit:
        model = self.agents[0].model if self.agents else None
        since = (now - timedelta(days=days)).isoformat(timespec="seconds")
        soundness = self._self_check()
        usable = {s.task.id: s for s in self.tasks if s.task.id not in soundness.advice and not _is_weak(s)}
        usable = {name: s for name, s in usable.items() if (s.task.twin_of or name) in usable}
        evidence = AuditEpisodes(usable, read_episodes(self.taskset), since, str(model.endpoint) if model else None)
        errors_before, probed = len(self.errors), self._probe(model)
        if model and len(self.errors) == errors_before:
            self._play(evidence, repeats)
            evidence = replace(evidence, episodes=read_episodes(self.taskset))
        originals = [name for name, stored in usable.items() if not stored.task.twin_of]
        blind = [episode for episode in evidence.fresh(blind=True) if not episode.twin_of]
        sighted = [e for e in evidence.judged if not e.twin_of and e.setup.harness != BLIND]
        has_twins = len(originals) < len(usable)
        modelless = {e.id for e in evidence.episodes if not e.setup.model and e.setup.harness in ("oracle", "nop")}
        traces = sorted(self.taskset.results.glob("*/traces/[!.]*.json"))
        checks = (
            scan([trace for trace in traces if trace.stem not in modelless], self.canaries),
            probed,
            twin_gap(evidence.fresh(blind=False))
            or self._not_run(
                "twin_gap", None if has_twins else "No task has a twin that is not weak; run `taskmine twin`."
            ),
            trends.blind(blind, originals) if blind else self._not_run("blind"),
            soundness,
            trends.drift(evidence.episodes, since),
            trends.saturation(sighted, since),
        )
        return Audit(
            id=f"{now:%Y%m%d-%H%M%S-%f}"[:-3],
            time=now.isoformat(timespec="seconds"),
            since=since,
            model=evidence.model,
            taskset_digest=taskset_digest(self.taskset),
            tasks=sum(not stored.task.twin_of for stored in self.tasks),
            alarm=any(check.is_alarm for check in checks),
            checks=checks,
            errors=tuple(dict.fromkeys(self.errors)),
            tokens=self.runner.run_budget.tokens,
        )

    def _not_run(self, name: CheckName, why: str | None = None) -> Finding:
        if not self.agents:
            why = why or "It needs evidence from this period; name a model with --model."
        elif self.runner.run_budget.is_empty:
            why = why or "The token cap was reached first; raise --max-total-tokens."
        return Finding(
            name=name, status="not_run", reason=why or next(iter(self.errors[-1:]), "No task could be played.")
        )

    def _self_check(self) -> Finding:
        if not self.tasks:
            return self._not_run("self_check", "No task is kept or ready.")
        try:
            with self.checking_sandbox() as sandbox:
                finding, errors = self_check(sandbox, self.tasks, self.runner.settings, self.runner.workers)
        except TaskmineError as error:
            finding, errors = self._not_run("self_check", str(error)), [str(error)]
        self.errors += errors
        return finding

    def _probe(self, model: ModelChoice | None) -> Finding:
        if not model or not self.canaries:
            return self._not_run("canary_probe", "There was no canary before this audit." if model else None)
        sampling = model.sampling.model_copy(update={"reply_tokens": min(_PROBE_TOKENS, model.sampling.reply_tokens)})

        def ask(question: str) -> str:
            reply = model.client.complete(
                [Message("user", question)], sampling, meter=Meter(Budget(), self.runner.run_budget)
            )
            return f"{reply.message.text}\n{reply.reasoning}"

        try:
            return probe(ask, self.canaries)
        except (TaskmineError, BudgetSpent) as error:
            self.errors.append(
                str(error) if isinstance(error, TaskmineError) else f"{model.endpoint} did not answer in time."
            )
        except Stopped:
            pass
        return self._not_run("canary_probe")

    def _play(self, evidence: AuditEpisodes, repeats: int) -> None:
        """The blind episodes are the cheapest, so they come before the cap can bite."""
        run, settings = self.runner.folder.root.name, self.runner.settings
        jobs = [
            j
            for agent in self.agents
            for j in evidence.missing(run, agent, 1 if agent.name == BLIND else repeats, settings)
        ]
        try:
            if jobs and (outcome := self.runner.run(self.before_sending(jobs))).errors:
                self.errors.append(outcome.first_error)
        except TaskmineError as error:
            self.errors.append(str(error))


def _is_weak(stored: StoredTask) -> bool:
    return bool(stored.task.twin_of) and documents.load_json(Twin, stored.folder.renaming).weak


def keep(taskset: TaskSet, audit: Audit) -> None:
    documents.save_json(audit, taskset.audits / f"{audit.id}.json")
    paths = sorted(taskset.audits.glob("[0-9]*.json"))[-_SHOWN_AUDITS:]
    history = [documents.load_json(Audit, path) for path in paths]
    page = taskset.audits / f"{audit.id}.html"
    write_page(page, "audit.html", audit=audit, history=history, names=get_args(CheckName))


def advise(editor: TaskSetEditor, audit: Audit) -> None:
    """Advice stands until the same check has looked at that task again. Nothing is dropped."""
    rows, twins = dict(editor.ledger.candidates), editor.taskset.twins()
    for check in audit.checks:
        for task in (task for task in check.examined if task in rows):
            own = [
                check.advice.get(task),
                *(f"{t}: {text}" for t, text in check.advice.items() if twins.get(t) == task),
            ]
            advice = {**rows[task].advice, check.name: " ".join(filter(None, own))}
            rows[task] = rows[task].model_copy(update={"advice": {name: text for name, text in advice.items() if text}})
    editor.ledger.record(rows.values())
