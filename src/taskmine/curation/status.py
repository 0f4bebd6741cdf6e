"""A task's standing in the table: ready, or to review and why. These checks are cheap, and run nothing."""

from collections.abc import Mapping

from taskmine.core.settings import SecretDecision, Settings
from taskmine.prompts import prompt_checks
from taskmine.prompts.evidence import load_evidence
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.records.task import StoredTask, task_digest

_MAX_NEEDS = 25


def secret_warnings(evidence: Evidence, decisions: Mapping[str, SecretDecision]) -> list[str]:
    open_ones = [secret for secret in evidence.secrets if decisions.get(secret.fingerprint) != "accept"]
    if not open_ones:
        return []
    first, others = open_ones[0], len({secret.fingerprint for secret in open_ones}) - 1
    cure = f"add `{first.fingerprint}: accept`, `replace` or `exclude` under `secrets` in taskmine.yaml"
    if first.fingerprint in decisions:
        cure = f"harvest or package it again to {decisions[first.fingerprint]} it"
    more = f" (and {others} more; `taskmine review` lists them)" if others else ""
    return [f"secret: {first.path} holds what looks like a real {first.kind}{more}; {cure}."]


def static_warnings(evidence: Evidence) -> list[str]:
    found = []
    if evidence.internals:
        found.append(f"pins_internals: The tests need `{evidence.internals[0]}`, which another right fix may not have.")
    if len(evidence.needs) > _MAX_NEEDS:
        found.append(f"large_interface: The tests need {len(evidence.needs)} new names and texts.")
    if evidence.copies:
        found.append(f"leak: {evidence.copies[0]} in the snapshot already holds the fix or a hidden test.")
    return found


def assess(row: Candidate, stored: StoredTask, settings: Settings) -> Candidate:
    """The row, brought in line with the task's files."""
    task, digest = stored.task, task_digest(stored.folder)
    evidence = load_evidence(stored, settings.for_repository(task.source))
    unsound = row.unsound if digest == row.task_digest else ""
    warnings = [*filter(None, [unsound]), *task.warnings, *static_warnings(evidence)]
    warnings += secret_warnings(evidence, settings.secrets) + prompt_checks.faults(
        task.prompt, evidence, task.fix_commit
    )
    if row.prompt_by == "draft":
        warnings += prompt_checks.doubts_about_draft(task.prompt, evidence, row.subject)
    return row.model_copy(
        update={
            "status": "review" if warnings else "ready",
            "code": "",
            "reason": " ".join(warnings),
            "depth": task.depth,
            "fail_to_pass": len(task.fail_to_pass),
            "pass_to_pass": len(task.pass_to_pass),
            "role": task.role,
            "prompt": task.prompt,
            "task_digest": digest,
            "secrets": tuple(sorted({secret.fingerprint for secret in evidence.secrets})),
            "unsound": unsound,
        }
    )
