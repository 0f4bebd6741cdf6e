"""The Python API for checking this machine and freeing its caches."""

import os
import shutil
import socket
import tempfile
from contextlib import closing
from pathlib import Path

from taskmine.api.machines import open_sandbox
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core import cache
from taskmine.core.documents import FrozenModel
from taskmine.core.errors import MachineryError
from taskmine.core.parallel import Workers
from taskmine.core.taskset import TaskSet
from taskmine.languages.python.diagnosis import installer_error_summary
from taskmine.languages.python.installer import Installer
from taskmine.mining.pipeline import Harvest
from taskmine.mining.repository import Repository
from taskmine.mining.selection import Selection
from taskmine.sandbox.backends import SandboxSpec, version_key
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.volumes import InstallFailed
from taskmine.tasks.records.ledger import Ledger

_TRIES = 3


class DoctorCheck(FrozenModel):
    name: str
    ok: bool
    detail: str


def doctor(
    repo: Location | None = None, taskset: Location | None = None, *, sandbox: str | None = None
) -> list[DoctorCheck]:
    """Start a real sandbox, reach the package index and, given a repository, try its latest candidate."""
    home = open_taskset(taskset)
    home.settings()
    git = shutil.which("git")
    checks = [
        DoctorCheck(name="git", ok=bool(git), detail=git or "git is not installed; install version 2.31 or later.")
    ]
    step = "sandbox"
    try:
        box = open_sandbox(home, sandbox)
        checks.append(DoctorCheck(name=step, ok=True, detail=_try_sandbox(box)))
        step = "index"
        checks.append(DoctorCheck(name=step, ok=True, detail=_try_index(box, home)))
        if repo is not None:
            step = "repository"
            checks.append(_try_repository(box, home, os.fspath(repo)))
    except MachineryError as error:
        checks.append(DoctorCheck(name=step, ok=False, detail=str(error)))
    return checks


def _pythons(box: Sandbox) -> list[str]:
    return sorted(box.backend.pythons(), key=version_key)


def _try_sandbox(box: Sandbox) -> str:
    runtime = box.runtime(box.usual_python())
    with socket.create_server(("127.0.0.1", 0)) as listener, box.open(SandboxSpec(runtime)) as session:
        attempt = f"import socket; print(socket.socket().connect_ex({listener.getsockname()}) != 0)"
        done = session.run(f'{runtime.executable} -c "{attempt}"', seconds=30)
    if done.output.strip() != "True":
        raise MachineryError(
            f"The sandbox did not keep a test program from the host ({done.output}); use the other one."
        )
    limits = ", ".join(f"{limit} ({how})" for limit, how in box.backend.enforces.items())
    return f"{box.backend.name} on {runtime.platform}, with Python {', '.join(_pythons(box))}. Limits: {limits}."


def _try_index(box: Sandbox, home: TaskSet) -> str:
    installer = Installer(box, box.runtime(box.usual_python()), home.settings().index_url, ())
    try:
        pins, _ = installer.resolve(["pytest"], None, fresh=True)
    except InstallFailed as failure:
        raise MachineryError(
            f"The index does not give pytest ({installer_error_summary(str(failure))}); check `index_url`."
        ) from None
    return f"It answers, and has {next(pin for pin in pins if pin.startswith('pytest=='))}."


def _try_repository(box: Sandbox, home: TaskSet, location: str) -> DoctorCheck:
    with closing(Repository.open(location)) as repository, tempfile.TemporaryDirectory(dir=cache.root()) as scratch:
        settings = home.settings().for_repository(repository.name)
        pairs = [pair for pair in Selection().pairs(repository, settings) if not pair.rejected and pair.self_contained]
        detail = "None of the latest commits changes both source and tests; look further back with --last."
        trial, runs = TaskSet(Path(scratch)), False
        for pair in pairs[::-1][:_TRIES]:
            Harvest(repository, trial, settings, lambda: box, Workers()).run([pair])
            row = Ledger(trial.ledger).candidates[pair.id]
            if row.is_task:
                counts = f"{row.fail_to_pass} fail_to_pass, {row.pass_to_pass} pass_to_pass"
                return DoctorCheck(name="repository", ok=True, detail=f"{row.commit[:10]} makes a task: {counts}.")
            if not runs:
                runs = row.code in ("already_green", "unstable")
                detail = f"{row.commit[:10]}{' runs, but is no task' * runs}: {row.reason}"
    return DoctorCheck(name="repository", ok=runs, detail=detail)
