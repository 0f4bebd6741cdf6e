"""The review page: one file, with no outside resource, for reading tasks and deciding on them."""

import json
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment

from taskmine.core.atomic import write_file
from taskmine.core.cache import digest
from taskmine.curation.checking import load_current_check
from taskmine.curation.editor import TaskSetEditor
from taskmine.prompts.evidence import load_evidence
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.records.task import StoredTask

_MAX_DIFF = 30_000
_SHOWN = (
    "id",
    "status",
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


def _sections(patch: str) -> Iterator[tuple[str, str]]:
    for section in f"\n{patch}".split("\ndiff --git ")[1:]:
        header, _, rest = section.partition("\n")
        hunks = rest[rest.find("\n@@") + 1 :] if "\n@@" in rest else "(binary, or only its mode changed)"
        yield header[len(header) // 2 + 1 :].strip('"').removeprefix("b/"), hunks


def _details(editor: TaskSetEditor, row: Candidate) -> dict[str, object]:
    folder = editor.taskset.task(row.id)
    if folder.evidence.exists():  # read as plain data, which is several times quicker over a thousand tasks
        evidence = json.loads(folder.evidence.read_bytes())
    else:
        evidence = load_evidence(
            StoredTask.load(editor.taskset, row.id), editor.settings.for_repository(row.source)
        ).model_dump()
    patch = folder.solution.read_bytes().decode(errors="replace") if folder.solution.exists() else ""
    diff, room = [], _MAX_DIFF
    for path, hunks in sorted(_sections(patch), key=lambda section: section[0] not in evidence["source_paths"]):
        diff.append((path, hunks if len(hunks) <= room else f"{hunks[:room]}\n(cut; see solution.patch)"))
        room = max(0, room - len(hunks))
    check = load_current_check(editor.taskset, row.id, row.task_digest)
    return {
        "prompt": row.prompt,
        "diff": diff,
        "red": evidence["red"],
        "secrets": [secret for secret in evidence["secrets"] if secret["fingerprint"] not in editor.settings.secrets],
        "check": check and check.model_dump(include={"sound", "time", "hunks_tried", "unneeded_hunks"}),
    }


def write_page(editor: TaskSetEditor, path: Path) -> int:
    """Gives the number of tasks on the page."""
    rows = sorted(editor.ledger.candidates.values(), key=lambda row: (row.date, row.id), reverse=True)
    present = set(editor.taskset.task_ids())
    data = [
        {**{name: getattr(row, name) for name in _SHOWN}, "date": row.date[:10], "code": row.code}
        | (_details(editor, row) if row.id in present else {})
        for row in rows
    ]
    statuses = Counter(row.status for row in rows)
    funnel = {
        "commits": len(rows),
        "candidates": sum(bool(row.judged_under) or row.is_task for row in rows),
        "tasks": len(present),
        "ready": statuses["ready"],
        "to review": statuses["review"],
    }
    assets = files(__package__) / "templates"
    template = Environment(autoescape=True).from_string((assets / "review.html").read_text("utf-8"))
    page = template.render(
        title=", ".join(sorted({row.source for row in rows})),
        funnel=funnel,
        reasons=Counter(row.code for row in rows if row.code).most_common(),
        data={"rows": data, "version": digest(str(editor.taskset.root.resolve()))},
        style=(assets / "review.css").read_text("utf-8"),
        script=(assets / "review.js").read_text("utf-8"),
    )
    write_file(path, page.encode(errors="replace"), durable=False)
    return len(present)
