"""A task as a SWE-bench instance, and a run as its predictions."""

import base64
import io
import json
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from taskmine.core.archives import write_archive
from taskmine.core.atomic import write_file
from taskmine.core.errors import InputError
from taskmine.core.patches import apply_patch, make_patch
from taskmine.core.tree import EXECUTABLE, LINK, File, Tree, changed
from taskmine.formats.bundle import CARRIED, Bundle, carried_command, carried_source, lines
from taskmine.formats.carried import verifier, work_tree
from taskmine.formats.carried.swebench_log import spelled
from taskmine.formats.destination import tree_digest
from taskmine.sandbox.backends import REPO
from taskmine.tasks.rules.overlay import overlay

Row = Mapping[str, object]
BUILD_SCRIPT = "build.sh"
# The harness pulls an image that it lacks. Under this name, which can never resolve, it gets nobody else's.
_REGISTRY = "taskmine.invalid"
_LOG = f"{work_tree.HOME}/log"


def checked_file(path: Path, overwrite: bool, key: str) -> None:
    """Only a file of the same kind is replaced: one whose first line has this key."""
    if path.suffix not in (".jsonl", ".json"):
        raise InputError(
            f"The swebench harness goes by a file's ending; name {path} so that it ends in .jsonl or .json."
        )
    if path.exists():
        if not path.is_file() or f'"{key}": '.encode() not in path.read_bytes().partition(b"\n")[0]:
            raise InputError(f"{path} is something that this export did not write; name a new file.")
        if not overwrite:
            raise InputError(f"{path} holds an earlier export; pass --overwrite to replace it.")


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    """In ASCII, since the harness reads in the locale's encoding and splits at Unicode's line ends too."""
    texts = map(json.dumps, rows)
    write_file(path, lines(*texts) if path.suffix == ".jsonl" else lines("[" + ",\n".join(texts) + "]"))


def _as_binary(header: bytes, old: File | None, new: File | None) -> bytes:
    data = new.read() if new else b""
    packed = zlib.compress(data)
    pieces = (packed[at : at + 52] for at in range(0, len(packed), 52))
    body = b"".join(bytes([len(p) + (64 if len(p) <= 26 else 70)]) + base64.b85encode(p, True) + b"\n" for p in pieces)
    ids = "..".join(file.oid if file else "0" * 40 for file in (old, new)).encode()
    return b"%s\nindex %s\nGIT binary patch\nliteral %d\n%s\n" % (header, ids, len(data), body)


def text_patch(old: Tree, new: Tree) -> str:
    """The harness holds a patch as text, so a file whose change is not UTF-8 goes in git's binary form."""
    patch = make_patch(old, new)
    try:
        return patch.decode()
    except UnicodeDecodeError:
        paths = changed(old, new)
    if len(paths) > 1:
        return "".join(
            text_patch(*({path: tree[path]} if path in tree else {} for tree in (old, new))) for path in paths
        )
    before, after = old.get(paths[0]), new.get(paths[0])
    if before and after and (before.mode == LINK) != (after.mode == LINK):  # to git, a deletion and an addition
        return text_patch({paths[0]: before}, {}) + text_patch({}, {paths[0]: after})
    return _as_binary(patch.partition(b"\nindex ")[0], before, after).decode()


def as_text(patch: bytes, start: Callable[[], Tree]) -> str:
    try:
        return patch.decode()
    except UnicodeDecodeError:
        return text_patch(tree := start(), apply_patch(tree, patch))


def image_files(bundle: Bundle) -> Tree:
    """The harness works as root, in /testbed."""
    return bundle.agent_image(f"RUN ln -s {REPO} /testbed && git config --system --add safe.directory {REPO}")


def _eval_script(bundle: Bundle) -> str:
    archive = io.BytesIO()
    write_archive({**bundle.verifier(), **carried_source(f"{CARRIED}.swebench_log")}, archive)
    attempt, grade = f"{work_tree.HOME}/attempt.json", f"{work_tree.HOME}/{verifier.GRADE}"
    show_log = f"sed 's/>>>*/>>/g; s/^/| /' {_LOG}"  # so that the tests' output holds no marker and no result
    return lines(
        "#!/bin/bash",
        f"# {bundle.terms.canary}",
        f"base64 -d <<'END' | tar -xzC {work_tree.HOME}",
        base64.encodebytes(archive.getvalue()).decode() + "END",
        carried_command("work_tree", "collect", attempt),
        f"{carried_command('verifier', attempt, work_tree.HOME)} > {_LOG} 2>&1 || {{ {show_log}; exit 1; }}",
        show_log,
        "echo '>>>>> Start Test Output'",
        carried_command("swebench_log", grade),
        "echo '>>>>> End Test Output'",
    ).decode()


def instance(name: str, bundle: Bundle, image: Tree) -> Row:
    stored, task = bundle.stored, bundle.task
    return {
        "instance_id": task.id,
        "repo": task.source,
        "base_commit": task.base_commit,
        "patch": as_text(bundle.solution_patch or b"", lambda: stored.start),
        "test_patch": text_patch(stored.start, overlay(stored.start, stored.hidden, task.delete)),
        "problem_statement": task.prompt,
        "hints_text": "",
        "created_at": f"{task.date}T00:00:00Z" if task.date else "",
        "version": stored.version,
        "FAIL_TO_PASS": json.dumps(list(map(spelled, task.fail_to_pass))),
        "PASS_TO_PASS": json.dumps(list(map(spelled, task.pass_to_pass))),
        "environment_setup_commit": task.base_commit,
        "image": f"{_REGISTRY}/{name}:{tree_digest(image)}",
        "eval_script": _eval_script(bundle),
        "log_parser": "parse_log_pytest_v2",
        "eval_type": "pass_and_fail",
        "canary": bundle.terms.canary,
    }


def build_script(instances: Mapping[str, Row]) -> File:
    builds = (f'docker build "$@" --tag {row["image"]} {name}' for name, row in instances.items())
    return File.of(lines("#!/bin/sh", "set -e", 'cd "$(dirname "$0")"', *builds), EXECUTABLE)
