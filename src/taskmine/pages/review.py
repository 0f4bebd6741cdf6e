"""The review page, on which a person reads the mined tasks and decides which to keep.

The page is one HTML file that loads no outside resource.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from taskmine.core.cache import digest
from taskmine.core.resources import read_resource
from taskmine.curation.editor import TaskSetEditor
from taskmine.curation.secret_gate import is_blocking
from taskmine.pages.rendering import render_to_file
from taskmine.prompts.evidence import load_evidence
from taskmine.tasks.records.checks import load_current_check
from taskmine.tasks.records.ledger import Candidate, newest_first
from taskmine.tasks.records.task import StoredTask, solution_text

_MAX_DIFF_CHARACTERS = 30_000
# The page's script is given these fields of every candidate.
_CANDIDATE_FIELDS = (
    "id",
    "status",
    "code",
    "reason",
    "source",
    "commit",
    "subject",
    "lines",
    "fail_to_pass",
    "pass_to_pass",
    "decision",
    "note",
    "role",
)


class _FileHunks(NamedTuple):
    """The part of a patch that changes one file. The review page's JavaScript receives it as `[path, hunks]`."""

    path: str
    hunks: str


def write_review_page(editor: TaskSetEditor, path: Path) -> None:
    """Write to `path` the HTML page for keeping and dropping tasks, which lists every commit that was considered."""
    candidates = newest_first(editor.ledger.candidates.values())
    task_ids = set(editor.taskset.task_ids())
    rows = []
    for candidate in candidates:
        row = {name: getattr(candidate, name) for name in _CANDIDATE_FIELDS}
        row["date"] = candidate.day
        if candidate.id in task_ids:
            row.update(_task_details(editor, candidate))
        rows.append(row)
    render_to_file(
        path,
        "review.html",
        title=", ".join(sorted({candidate.source for candidate in candidates})),
        funnel=_funnel(candidates, len(task_ids)),
        reasons=Counter(candidate.code for candidate in candidates if candidate.code).most_common(),
        # The key keeps one task set's unsaved decisions apart from another's in the browser's storage.
        data={"rows": rows, "tasksetKey": digest(str(editor.taskset.root.resolve()))},
        style=read_resource("pages/templates/review.css").decode(),
        script=read_resource("pages/templates/review.js").decode(),
    )


def _funnel(candidates: list[Candidate], task_count: int) -> dict[str, int]:
    """Count the commits that reached each stage of becoming a task, for the summary on the review page.

    The keys are the labels that the page shows, such as "commits", "candidates" and "tasks".
    """
    statuses = Counter(candidate.status for candidate in candidates)
    return {
        "commits": len(candidates),
        "candidates": sum(1 for candidate in candidates if candidate.judged_under or candidate.is_task),
        "tasks": task_count,
        "ready": statuses["ready"],
        "to review": statuses["review"],
    }


def _task_details(editor: TaskSetEditor, candidate: Candidate) -> dict[str, object]:
    """Return the extra fields that the review page shows for a commit that became a task.

    They are the prompt, the solution's diff, the tests that fail before the fix, the secrets that the user has not
    accepted, and the result of `taskmine check` (None if this version of the task has not been checked).
    """
    evidence = _evidence_as_dict(editor, candidate)
    patch = solution_text(editor.taskset.task(candidate.id))
    check = load_current_check(editor.taskset, candidate.id, candidate.task_digest)
    decisions = editor.settings.secrets
    return {
        "prompt": candidate.prompt,
        "diff": _shortened_diff(patch, evidence["source_paths"]),
        "red": evidence["red"],
        "secrets": [secret for secret in evidence["secrets"] if is_blocking(secret["fingerprint"], decisions)],
        "check": check.model_dump(include={"sound", "time", "hunks_tried", "unneeded_hunks"}) if check else None,
    }


def _evidence_as_dict(editor: TaskSetEditor, candidate: Candidate) -> Any:
    """Return the facts about a task's fix and tests from its evidence.json, as a plain dict.

    The file is not validated, which makes reading it several times quicker. If the file is missing, the facts are
    worked out from the task.
    """
    path = editor.taskset.task(candidate.id).evidence
    if path.exists():
        return json.loads(path.read_bytes())
    stored = StoredTask.load(editor.taskset, candidate.id)
    return load_evidence(stored, editor.settings.for_repository(candidate.source)).model_dump()


def _shortened_diff(patch: str, source_paths: Collection[str]) -> list[_FileHunks]:
    """Split a patch by file, and shorten it to about `_MAX_DIFF_CHARACTERS` in all for the review page.

    The files in `source_paths` come first. A file that does not fit is cut short, and ends with a line that says so.
    """
    shown = []
    room = _MAX_DIFF_CHARACTERS
    for file in sorted(_split_patch(patch), key=lambda file: file.path not in source_paths):
        if len(file.hunks) <= room:
            shown.append(file)
        else:
            shown.append(_FileHunks(file.path, f"{file.hunks[:room]}\n(cut; see solution.patch)"))
        room = max(0, room - len(file.hunks))
    return shown


def _split_patch(patch: str) -> Iterator[_FileHunks]:
    """Yield the path and the hunks of each file in a git patch."""
    for section in f"\n{patch}".split("\ndiff --git ")[1:]:
        header, _, body = section.partition("\n")
        # The header is `a/PATH b/PATH`. A path may hold spaces, so the header is cut in the middle, not at a space.
        path = header[len(header) // 2 + 1 :].strip('"').removeprefix("b/")
        if "\n@@" in body:
            yield _FileHunks(path, body[body.index("\n@@") + 1 :])
        else:
            yield _FileHunks(path, "(binary, or only its mode changed)")
