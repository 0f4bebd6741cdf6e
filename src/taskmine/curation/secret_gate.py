"""Deciding whether a task may be sent to a model or exported, given the secrets (likely credentials) in its files.

The user must have marked every such secret as `accept` in taskmine.yaml. A secret that is marked `replace` or `exclude`
blocks the task just as an unmarked one does. That is because the task's files keep the secret until the task is
harvested or packaged again.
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
    """Return whether a secret (a likely credential) stops any task that contains it from leaving the machine.

    It does unless the user has marked it as `accept`. `fingerprint` is the hash that identifies the secret, and
    `decisions` maps such hashes to the user's choices in taskmine.yaml.
    """
    return decisions.get(fingerprint) != "accept"


def secret_warnings(secrets: Iterable[Secret], decisions: Mapping[str, SecretDecision]) -> list[str]:
    """Return a list with one warning if the user has not accepted all of `secrets`, and otherwise an empty list.

    `secrets` are the likely credentials found in a task, and `decisions` are the user's choices about them in
    taskmine.yaml. The warning says where the first unaccepted secret is and what to do about it.
    """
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
    """Decides whether a task or a twin may be sent to a model or exported.

    The user must first accept, in taskmine.yaml, every secret (likely credential) in the task's files.
    """

    def __init__(self, taskset: TaskSet, ledger: Ledger, decisions: Mapping[str, SecretDecision]) -> None:
        self._taskset = taskset
        self._ledger = ledger
        self._decisions = decisions
        self._original_of = taskset.twins()

    def obstacle(self, task_id: str) -> str | None:
        """Return what stops a task from being sent to a model or exported, or None if nothing does.

        The result is a phrase about a likely credential in the task, such as "a secret that is not yet decided on".
        """
        blocking = [secret for secret in self._fingerprints(task_id) if is_blocking(secret, self._decisions)]
        if not blocking:
            return None
        if all(secret in self._decisions for secret in blocking):
            return "a secret that is still to be replaced or excluded"
        return "a secret that is not yet decided on"

    def allowed_ids(self, ids: Sequence[str]) -> list[str]:
        """Filter `ids` down to the tasks that may be sent to a model or exported, and log how many were left out.

        A task is left out if it holds a likely credential that the user has not accepted. The order is kept.
        """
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
        """Return the hashes that identify the secrets (likely credentials) in a task's files.

        For a twin, the secrets of its original task are included.
        """
        fingerprints: set[str] = set()
        candidate = self._ledger.candidates.get(self._original_of.get(task_id, task_id))
        if candidate:
            fingerprints.update(candidate.secrets)
        if task_id in self._original_of:
            # A twin can outlive its original, whose ledger entry then lists no secret.
            evidence = documents.load_json(Evidence, self._taskset.task(task_id).evidence)
            fingerprints.update(secret.fingerprint for secret in evidence.secrets)
        return fingerprints
