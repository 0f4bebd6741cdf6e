"""The program that prepares an agent's work tree in an exported image, and later records what the agent changed.

stage                   Unpack and build the code before the fix in /task/repo. This runs during `docker build`.
collect FILE FIX_PATHS  Record an agent's attempt in FILE. FIX_PATHS is a JSON list of the paths that the fix adds.
collect-patch FILE      Record in FILE the changes that a patch has made.
"""

import json
import os
import pickle
import subprocess
import sys
from functools import partial
from typing import Iterable, List, Optional

from taskmine.formats.carried.files import (
    MAX_WRITTEN_BYTES,
    LoadedTree,
    list_files,
    load_files,
    load_json,
    pack,
    read_snapshot,
    remove_path,
    save_json,
    total_size,
)
from taskmine.formats.carried.layout import AGENT_USER, PRIVATE_FOLDER, SNAPSHOT, STAGE_JOB
from taskmine.formats.carried.step_runner import REPO, StepRunner
from taskmine.sandbox.inside.task_files import TASK
from taskmine.tasks.rules.attempt_files import AttemptFilter

_STAGED = PRIVATE_FOLDER + "/staged.pickle"  # The work tree as the agent receives it.
# The attributes keep git from converting any bytes, whatever the project's own say. The last line hides the build's
# products from `git status`.
_FIRST_COMMIT = (
    "git init -q && mkdir -p .git/info && echo '* -text -filter -ident' > .git/info/attributes && "
    "git config user.name agent && git config user.email agent@localhost && "
    "git update-index --add --remove -z --stdin && git commit -q --allow-empty -m Start && "
    "git ls-files --others --exclude-standard | sed 's|^|/|' >> .git/info/exclude"
)


def stage() -> None:
    """Prepare /task/repo for an agent, while the Docker image is being built.

    This unpacks and builds the code before the fix, as the agent's user. The folder becomes a git repository with one
    commit. A copy of the built files is saved, so that `collect` can tell the agent's changes from build output. The
    process exits with an error if the build fails.
    """
    job = load_json(STAGE_JOB)
    start = read_snapshot(SNAPSHOT)
    runner = StepRunner(AGENT_USER, job)
    failed_step = runner.build(start)
    if failed_step:
        sys.exit("The start does not build:\n" + failed_step.output)
    _commit(start, runner)
    remove_path(job["variables"]["HOME"])
    _protect_programs()
    with open(_STAGED, "wb") as stream:
        pickle.dump(load_files(REPO, _list_work_tree(AttemptFilter(start))), stream)


def collect(target: str, fix_paths: Iterable[str]) -> None:
    """Write the agent's changes to the file `target`, as JSON.

    Caches, build output and git-ignored files are left out. `fix_paths` are the paths that the real fix adds, and are
    never left out. If the agent wrote too much data, `target` holds `null`.
    """
    start = read_snapshot(SNAPSHOT)
    attempt_filter = AttemptFilter(start, fix_paths)
    work_tree = _load_work_tree(attempt_filter)
    if work_tree is None:
        save_json(None, target)
    else:
        save_json(pack(attempt_filter.select(work_tree, _load_staged()), start), target)


def collect_patch(target: str) -> None:
    """Record the changes that an applied patch has made to /task/repo, as JSON in the file `target`.

    As with `taskmine grade --patch`, a file that the patch wrote counts even if git would ignore it. If the changes are
    too large, the file holds `null`.
    """
    work_tree = _load_work_tree(AttemptFilter(read_snapshot(SNAPSHOT)))
    save_json(None if work_tree is None else pack(work_tree, _load_staged()), target)


def _commit(paths: Iterable[str], runner: StepRunner) -> None:
    """Make /task/repo a new git repository whose one commit holds these paths."""
    subprocess.run(
        _FIRST_COMMIT,
        shell=True,
        check=True,
        cwd=REPO,
        env={"PATH": os.environ["PATH"], "HOME": "/nonexistent"},
        input=b"".join(os.fsencode(path) + b"\0" for path in paths),
        preexec_fn=runner.drop_privileges,
    )


def _protect_programs() -> None:
    """Stop the agent from adding programs to the PATH, because Harbor runs commands as root with the same PATH.

    Root becomes the owner of /task, and of each subfolder that contains a folder on the PATH. /task/repo is left alone.
    """
    os.chown(TASK, 0, 0)
    os.chmod(TASK, 0o1777)
    search_path = os.environ["PATH"].split(":")
    for name in os.listdir(TASK):
        folder = os.path.join(TASK, name)
        if folder != REPO and any(entry.startswith(folder + "/") for entry in search_path):
            subprocess.check_call(["chown", "-hR", "0:0", folder])


def _list_work_tree(attempt_filter: AttemptFilter) -> List[str]:
    return list_files(REPO, partial(attempt_filter.may_skip_folder, REPO))


def _load_work_tree(attempt_filter: AttemptFilter) -> Optional[LoadedTree]:
    """Read the files in /task/repo, skipping folders such as caches and virtual environments.

    Return None if the files have grown by more than MAX_WRITTEN_BYTES since the image was built.
    """
    paths = _list_work_tree(attempt_filter)
    if total_size(paths) > os.path.getsize(_STAGED) + MAX_WRITTEN_BYTES:
        return None
    return load_files(REPO, paths)


def _load_staged() -> LoadedTree:
    with open(_STAGED, "rb") as stream:
        staged: LoadedTree = pickle.load(stream)
    return staged


if __name__ == "__main__":
    if sys.argv[1] == "stage":
        stage()
    elif sys.argv[1] == "collect":
        collect(sys.argv[2], json.loads(sys.argv[3]))
    else:
        collect_patch(sys.argv[2])
