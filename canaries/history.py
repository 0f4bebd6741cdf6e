"""Saving and loading a task set's audits. Each audit has a record, `audits/ID.json`, and a page, `audits/ID.html`."""

from pathlib import Path

from taskmine.canaries.findings import Audit
from taskmine.core import documents
from taskmine.core.taskset import TaskSet

_AUDITS_IN_TREND = 24


def save_audit(taskset: TaskSet, audit: Audit) -> None:
    """Save an audit's results as `audits/ID.json` in the task set. The write is atomic."""
    documents.save_json(audit, taskset.audits / f"{audit.id}.json")


def load_recent_audits(taskset: TaskSet) -> list[Audit]:
    """Return the task set's latest 24 audits, oldest first, so that the audit's HTML page can show a trend.

    Raises InputError if the file of one of them is damaged.
    """
    paths = sorted(taskset.audits.glob("[0-9]*.json"))
    return [documents.load_json(Audit, path) for path in paths[-_AUDITS_IN_TREND:]]


def audit_page_path(taskset: TaskSet, audit: Audit) -> Path:
    """Return where an audit's HTML page belongs in the task set."""
    return taskset.audits / f"{audit.id}.html"
