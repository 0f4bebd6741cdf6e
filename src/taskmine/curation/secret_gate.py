"""The one rule on whether a task may leave the machine: every secret that the task holds must have been accepted.

A secret that is marked `replace` or `exclude` blocks a task just as an undecided one does, because the task's files
keep the secret until the task is harvested or packaged again.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from taskmine.core import documents
from taskmine.core.settings import SecretDecision
from taskmine.core.taskset import TaskSet
from taskmine.tasks.records.evidence import Evidence, Secret
from taskmine.tasks.records.ledger import Ledger

log = logging.getLogger("taskmine")


def is_blocking(fingerprint: str, decisions: Mapping[str, SecretDecision]) -> bool:
    """Return whether the secret with this fingerprint keeps a task that holds it from leaving the machine."""
    return decisions.get(fingerprint) != "accept"


def secret_warnings(secrets: Iterable[Secret], decisions: Mapping[str, SecretDecision]) -> list[str]:
    """Return one warning that names the first blocking secret and its remedy, or an empty list if none blocks."""
    blocking = [secret for secret in secrets if is_blocking(secret.fingerprint, decisions)]
    if not blocking:
        return []
    first = blocking[0]
    if first.fingerprint in decisions:
        remedy = f"harvest or package it again to {decisions[first.fingerprint]} it"
    else:
        remedy = f"add `{first.fingerprint}: accept`, `replace` or `exclude` under `secrets` in taskmine.yaml"
    other_count = len({secret.fingerprint for secret in blocking}) - 1
    more = f" (and {other_count} more; `taskmine review` lists them)" if other_count else ""
    return [f"secret: {first.path} holds what looks like a real {first.kind}{more}; {remedy}."]


class SecretGate:
    """The check that a task or a twin must pass before it is sent to a model or exported."""

    def __init__(self, taskset: TaskSet, ledger: Ledger, decisions: Mapping[str, SecretDecision]) -> None:
        self._taskset = taskset
        self._ledger = ledger
        self._decisions = decisions
        self._original_of = taskset.twins()

    def obstacle(self, task_id: str) -> str | None:
        """Return what keeps a task on the machine, as a phrase such as "a secret that is not yet decided on".

        None means that the task may leave.
        """
        blocking = [secret for secret in self._fingerprints(task_id) if is_blocking(secret, self._decisions)]
        if not blocking:
            return None
        if all(secret in self._decisions for secret in blocking):
            return "a secret that is still to be replaced or excluded"
        return "a secret that is not yet decided on"

    def allowed_ids(self, ids: Sequence[str]) -> list[str]:
        """Return the ids of the tasks that may leave the machine, in order, and log how many were left out."""
        allowed = []
        withheld = defaultdict(list)
        for task_id in ids:
            if obstacle := self.obstacle(task_id):
                withheld[obstacle].append(task_id)
            else:
                allowed.append(task_id)
        for obstacle, withheld_ids in withheld.items():
            log.info("Left out: %d with %s, such as %s.", len(withheld_ids), obstacle, withheld_ids[0])
        return allowed

    def _fingerprints(self, task_id: str) -> set[str]:
        """Return the fingerprints of a task's secrets. A twin is taken to hold its original's secrets too."""
        fingerprints: set[str] = set()
        candidate = self._ledger.candidates.get(self._original_of.get(task_id, task_id))
        if candidate:
            fingerprints.update(candidate.secrets)
        if task_id in self._original_of:
            # A twin can outlive its original, whose ledger entry then lists no secret.
            evidence = documents.load_json(Evidence, self._taskset.task(task_id).evidence)
            fingerprints.update(secret.fingerprint for secret in evidence.secrets)
        return fingerprints
