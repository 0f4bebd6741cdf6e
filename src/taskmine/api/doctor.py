"""The Python API of `taskmine doctor`, which checks that this machine can mine and grade tasks."""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from taskmine.api.machines import open_sandbox
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core import cache
from taskmine.core.documents import FrozenModel
from taskmine.core.errors import MachineryError
from taskmine.core.parallel import Workers
from taskmine.core.settings import Settings
from taskmine.core.taskset import TaskSet
from taskmine.languages.python.installer import Installer
from taskmine.languages.python.installer_errors import installer_error_summary
from taskmine.mining.pipeline import Harvest
from taskmine.mining.repository import Repository
from taskmine.mining.selection import CommitSelection
from taskmine.sandbox.contract import SandboxSpec, version_key
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.volumes import InstallFailed
from taskmine.tasks.records.ledger import Candidate, Ledger

_COMMITS_TO_TRY = 3
# A commit that is rejected with one of these codes still shows that the repository's tests can be run.
_REJECTIONS_AFTER_TESTS_RAN = ("already_green", "unstable")


class DoctorCheck(FrozenModel):
    """The outcome of one check by `taskmine doctor`. `detail` says what was found or what is missing."""

    name: str
    ok: bool
    detail: str


def doctor(
    repo: Location | None = None, taskset: Location | None = None, *, sandbox: str | None = None
) -> list[DoctorCheck]:
    """Check that this machine can mine and grade tasks, and return the outcome of each check.

    The checks are, in order, that git is installed, that a sandbox starts, and that the package index answers. If
    `repo` is given, a last check harvests a few of its latest commits. If the check of the sandbox or of the index
    fails, the later checks are left out. Raises InputError if the settings or the repository cannot be read.
    """
    task_set = open_taskset(taskset)
    settings = task_set.settings()
    checks = [_check_git()]
    current_check = "sandbox"
    try:
        opened_sandbox = open_sandbox(task_set, sandbox)
        checks.append(_check_sandbox(opened_sandbox))
        current_check = "index"
        checks.append(_check_index(opened_sandbox, settings))
        if repo is not None:
            current_check = "repository"
            checks.append(_check_repository(opened_sandbox, settings, os.fspath(repo)))
    except MachineryError as error:
        checks.append(DoctorCheck(name=current_check, ok=False, detail=str(error)))
    return checks


def _check_git() -> DoctorCheck:
    """Check that git is on the PATH."""
    path = shutil.which("git")
    if path is None:
        return DoctorCheck(name="git", ok=False, detail="git is not installed; install version 2.31 or later.")
    return DoctorCheck(name="git", ok=True, detail=path)


def _check_sandbox(sandbox: Sandbox) -> DoctorCheck:
    """Check that a program in the sandbox runs, and cannot reach a port on the host. Raises MachineryError if not."""
    runtime = sandbox.runtime(sandbox.usual_python())
    with socket.create_server(("127.0.0.1", 0)) as listener, sandbox.open(SandboxSpec(runtime)) as session:
        program = f"import socket; print(socket.socket().connect_ex({listener.getsockname()}) != 0)"
        result = session.run(f'{runtime.executable} -c "{program}"', seconds=30)
    if result.output.strip() != "True":
        raise MachineryError(
            f"The sandbox did not keep a test program from the host ({result.output}); use the other one."
        )
    backend = sandbox.backend
    pythons = ", ".join(sorted(backend.pythons(), key=version_key))
    limits = ", ".join(f"{limit} ({means})" for limit, means in backend.enforces.items())
    detail = f"{backend.name} on {runtime.platform}, with Python {pythons}. Limits: {limits}."
    return DoctorCheck(name="sandbox", ok=True, detail=detail)


def _check_index(sandbox: Sandbox, settings: Settings) -> DoctorCheck:
    """Check that the Python package index offers pytest. Raises MachineryError if it does not."""
    installer = Installer(sandbox, sandbox.runtime(sandbox.usual_python()), settings.index_url, ())
    try:
        pins, _ = installer.resolve(["pytest"], None, fresh=True)
    except InstallFailed as failure:
        cause = installer_error_summary(str(failure))
        raise MachineryError(f"The index does not give pytest ({cause}); check `index_url`.") from None
    pytest_pin = next(pin for pin in pins if pin.startswith("pytest=="))
    return DoctorCheck(name="index", ok=True, detail=f"It answers, and has {pytest_pin}.")


def _check_repository(sandbox: Sandbox, settings: Settings, location: str) -> DoctorCheck:
    """Check that a recent commit of the repository at `location` becomes a task, or at least has tests that run."""
    tests_ran = False
    detail = "None of the latest commits changes both source and tests; look further back with --last."
    with closing(Repository.open(location)) as repository, tempfile.TemporaryDirectory(dir=cache.root()) as scratch:
        for row in _harvest_latest_commits(sandbox, settings, repository, TaskSet(Path(scratch))):
            commit = row.commit[:10]
            if row.is_task:
                counts = f"{row.fail_to_pass} fail_to_pass, {row.pass_to_pass} pass_to_pass"
                return DoctorCheck(name="repository", ok=True, detail=f"{commit} makes a task: {counts}.")
            if tests_ran:
                continue
            tests_ran = row.code in _REJECTIONS_AFTER_TESTS_RAN
            detail = f"{commit} runs, but is no task: {row.reason}" if tests_ran else f"{commit}: {row.reason}"
    return DoctorCheck(name="repository", ok=tests_ran, detail=detail)


def _harvest_latest_commits(
    sandbox: Sandbox, settings: Settings, repository: Repository, scratch: TaskSet
) -> Iterator[Candidate]:
    """Harvest a repository's last few candidate commits one at a time, newest first, and yield the verdict on each.

    Any tasks are written into `scratch`, a throwaway task set.
    """
    repository_settings = settings.for_repository(repository.name)
    pairs = CommitSelection().pairs(repository, repository_settings)
    candidates = [pair for pair in pairs if pair.changes_source_and_tests and not pair.rejected]
    for pair in reversed(candidates[-_COMMITS_TO_TRY:]):
        Harvest(repository, scratch, repository_settings, lambda: sandbox, Workers()).run([pair])
        yield Ledger(scratch.ledger).candidates[pair.id]
