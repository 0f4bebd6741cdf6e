"""Working out a task's status in candidates.tsv, without running any of the task's code.

The status is `review` if there is any warning about the task, and otherwise `ready`.
"""

from taskmine.core.settings import Settings
from taskmine.curation.secret_gate import secret_warnings
from taskmine.prompts import prompt_checks
from taskmine.prompts.evidence import load_evidence
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.records.task import StoredTask, task_digest

_MAX_NEEDS = 25


def assess_candidate(candidate: Candidate, stored: StoredTask, settings: Settings) -> Candidate:
    """Return a copy of `candidate`, a task's entry in candidates.jsonl, brought up to date with the task's files.

    The status becomes `review` if there is any warning about the task's prompt, tests or secrets, and otherwise
    `ready`. The warnings are put in `reason`. Nothing is saved.
    """
    task = stored.task
    digest = task_digest(stored.folder)
    evidence = load_evidence(stored, settings.for_repository(task.source))
    # A failed `taskmine check` no longer applies once the task has been edited.
    check_failure = candidate.unsound if digest == candidate.task_digest else ""

    warnings = [check_failure] if check_failure else []
    warnings += task.warnings
    warnings += _evidence_warnings(evidence)
    warnings += secret_warnings(evidence.secrets, settings.secrets)
    warnings += prompt_checks.prompt_faults(task.prompt, evidence, task.fix_commit)
    if candidate.prompt_by == "draft":
        warnings += prompt_checks.doubts_about_draft(task.prompt, evidence, candidate.subject)

    return candidate.model_copy(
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
            "unsound": check_failure,
        }
    )


def _evidence_warnings(evidence: Evidence) -> list[str]:
    """Return warnings about a task's faults that no edit to the prompt can cure.

    For example, the tests may depend on a private name, or the starting code may already hold the fix.
    """
    warnings = []
    if evidence.internals:
        name = evidence.internals[0]
        warnings.append(f"pins_internals: The tests need `{name}`, which another right fix may not have.")
    if len(evidence.needs) > _MAX_NEEDS:
        warnings.append(f"large_interface: The tests need {len(evidence.needs)} new names and texts.")
    if evidence.copies:
        warnings.append(f"leak: {evidence.copies[0]} in the snapshot already holds the fix or a hidden test.")
    return warnings
