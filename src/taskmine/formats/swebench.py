"""Writing tasks as SWE-bench instances, for the `swebench` harness to evaluate."""

import base64
import io
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from taskmine.core.archives import write_archive
from taskmine.core.atomic import write_file
from taskmine.core.errors import InputError
from taskmine.core.tree import EXECUTABLE, File, Tree
from taskmine.formats.bundle import TaskBundle
from taskmine.formats.carried.layout import GRADE_FILE, PRIVATE_FOLDER
from taskmine.formats.carried.swebench_log import parser_safe_id
from taskmine.formats.destination import tree_digest
from taskmine.formats.programs import as_lines, program_command, program_files
from taskmine.formats.text_patches import patch_as_text, text_patch
from taskmine.sandbox.paths import REPO
from taskmine.tasks.rules.overlay import overlay

SwebenchRow = Mapping[str, object]  # One instance or one prediction, as a JSON object.
BUILD_SCRIPT = "build.sh"
# The harness pulls any image that it lacks. This registry's name can never resolve, so it gets nobody else's image.
_REGISTRY = "taskmine.invalid"


def require_writable_file(path: Path, overwrite: bool, key: str) -> None:
    """Raise InputError unless a SWE-bench export may be written to `path`.

    The name must end in .jsonl or .json. An existing file may be replaced only with `overwrite`, and only if the file
    is an earlier export. An earlier export is recognised by the JSON key `key` in its first line, such as "model_patch"
    for predictions.
    """
    if path.suffix not in (".jsonl", ".json"):
        raise InputError(
            f"The swebench harness goes by a file's ending; name {path} so that it ends in .jsonl or .json."
        )
    if not path.exists():
        return
    if not path.is_file() or f'"{key}": '.encode() not in path.read_bytes().partition(b"\n")[0]:
        raise InputError(f"{path} is something that this export did not write; name a new file.")
    if not overwrite:
        raise InputError(f"{path} holds an earlier export; pass --overwrite to replace it.")


def write_rows(path: Path, rows: Iterable[SwebenchRow]) -> None:
    """Write SWE-bench instances or predictions to `path`: one per line in a .jsonl file, or else as a JSON list.

    The file is pure ASCII, because the swebench harness reads it in the locale's encoding and would split a line at any
    Unicode line separator.
    """
    lines = [json.dumps(row) for row in rows]
    if path.suffix == ".jsonl":
        write_file(path, as_lines(*lines))
    else:
        write_file(path, as_lines("[" + ",\n".join(lines) + "]"))


def image_files(bundle: TaskBundle) -> Tree:
    """Return the Docker build context of the image for a task's SWE-bench instance.

    The swebench harness works as root in /testbed, so the image links that path to the repository and lets root use git
    there.
    """
    return bundle.agent_image(f"RUN ln -s {REPO} /testbed && git config --system --add safe.directory {REPO}")


def make_instance(name: str, bundle: TaskBundle, image: Tree) -> SwebenchRow:
    """Return a task as a SWE-bench instance, the JSON object that describes one task to the swebench harness.

    `image` is the Docker build context for the task, and `name` is the task's folder in the export. The image's tag
    combines `name` with a digest of `image`.
    """
    stored = bundle.stored
    task = bundle.task
    return {
        "instance_id": task.id,
        "repo": task.source,
        "base_commit": task.base_commit,
        "patch": patch_as_text(bundle.solution_patch or b"", lambda: stored.start),
        "test_patch": text_patch(stored.start, overlay(stored.start, stored.hidden, task.delete)),
        "problem_statement": task.prompt,
        "hints_text": "",
        "created_at": f"{task.date}T00:00:00Z" if task.date else "",
        "version": stored.version,
        "FAIL_TO_PASS": json.dumps([parser_safe_id(test) for test in task.fail_to_pass]),
        "PASS_TO_PASS": json.dumps([parser_safe_id(test) for test in task.pass_to_pass]),
        "environment_setup_commit": task.base_commit,
        "image": f"{_REGISTRY}/{name}:{tree_digest(image)}",
        "eval_script": _eval_script(bundle),
        "log_parser": "parse_log_pytest_v2",
        "eval_type": "pass_and_fail",
        "canary": bundle.options.canary,
    }


def build_script(instances: Mapping[str, SwebenchRow]) -> File:
    """Return the shell script that builds and tags the Docker image of every SWE-bench instance.

    `instances` is `{folder name: instance}`. Each folder holds that instance's Docker build context.
    """
    builds = [f'docker build "$@" --tag {row["image"]} {name}' for name, row in instances.items()]
    return File.of(as_lines("#!/bin/sh", "set -e", 'cd "$(dirname "$0")"', *builds), EXECUTABLE)


def _eval_script(bundle: TaskBundle) -> str:
    """Return the script that the swebench harness runs to grade a patch after applying it.

    The script unpacks taskmine's grading program, runs the program, and prints each test's result. The program and the
    hidden tests are embedded in the script, because an agent could read them in the Docker image.
    """
    archive = io.BytesIO()
    write_archive({**bundle.verifier_files(), **program_files("swebench_log")}, archive)
    attempt = f"{PRIVATE_FOLDER}/attempt.json"
    log = f"{PRIVATE_FOLDER}/log"
    # The tests' own output is altered as it is shown, so that the parser finds no marker and no result in it.
    show_log = f"sed 's/>>>*/>>/g; s/^/| /' {log}"
    return as_lines(
        "#!/bin/bash",
        f"# {bundle.options.canary}",
        f"base64 -d <<'END' | tar -xzC {PRIVATE_FOLDER}",
        base64.encodebytes(archive.getvalue()).decode() + "END",
        program_command("work_tree", "collect-patch", attempt),
        f"{program_command('verifier', attempt, PRIVATE_FOLDER)} > {log} 2>&1 || {{ {show_log}; exit 1; }}",
        show_log,
        "echo '>>>>> Start Test Output'",
        program_command("swebench_log", f"{PRIVATE_FOLDER}/{GRADE_FILE}"),
        "echo '>>>>> End Test Output'",
    ).decode()
