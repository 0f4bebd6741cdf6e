"""What every export makes of a task: an image for the agent, and a verifier. Nothing here knows a language."""

import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

from taskmine.core.archives import write_archive
from taskmine.core.errors import InputError
from taskmine.core.patches import make_patch
from taskmine.core.settings import Settings
from taskmine.core.taskset import SNAPSHOT_FILE
from taskmine.core.tree import MTIME, File, Tree
from taskmine.curation.soundness import altered_files
from taskmine.formats.carried import verifier, work_tree
from taskmine.formats.carried.files import pack
from taskmine.formats.manifest import Exported
from taskmine.languages.portable import environment_files, portable_steps
from taskmine.languages.recipe import Recipe, TaskSetup
from taskmine.languages.running import HASH_SEEDS, REPORT, PortableSteps, RunRequest, file_of
from taskmine.sandbox.backends import REPO, TASK
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.session import VARIABLES
from taskmine.sandbox.steps import Step
from taskmine.tasks.grader import Grader
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.rules.overlay import overlay

CARRIED = "taskmine.formats.carried"
_FOR_THE_AGENT = ("taskmine.sandbox.inside.supervisor", f"{CARRIED}.files", f"{CARRIED}.worker", f"{CARRIED}.work_tree")
_FOR_THE_VERIFIER = (
    *_FOR_THE_AGENT,
    "taskmine.languages.inside.outcomes",
    "taskmine.tasks.rules.overlay",
    "taskmine.tasks.rules.restoring",
    "taskmine.tasks.rules.verdict",
    f"{CARRIED}.verifier",
)
_GIT = (
    "RUN command -v git || (apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y "
    "--no-install-recommends git && rm -rf /var/lib/apt/lists/*)"
)


def carried_command(module: str, *arguments: str) -> str:
    """Blind to the project's variables and packages."""
    return f"cd {work_tree.HOME} && LC_ALL=C.UTF-8 python3 -BES -m {CARRIED}.{module} {' '.join(arguments)}"


@cache
def carried_source(*modules: str) -> Tree:
    """Our own files, byte for byte."""
    origins = {name: spec.origin for name in modules if (spec := find_spec(name))}
    return {f"{name.replace('.', '/')}.py": File.of(Path(str(path)).read_bytes()) for name, path in origins.items()}


def lines(*texts: str) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()


def _json(value: object) -> File:
    return File.of(json.dumps(value).encode())


def _steps(steps: Sequence[Step]) -> list[dict[str, object]]:
    return [{"script": step.script, "variables": dict(step.variables), "files": pack(step.files)} for step in steps]


@dataclass(frozen=True)
class ExportOptions:
    """What all the tasks of one export share."""

    settings: Settings
    image: str | None  # none: each environment's own
    canary: str
    open_sandbox: Callable[[], Sandbox]  # only for a task that records no environment


class Bundle:
    def __init__(self, stored: StoredTask, terms: ExportOptions) -> None:
        self.stored, self.task, self.terms = stored, stored.task, terms
        if self.task.id != stored.folder.root.name:
            raise InputError(f"{stored.folder.record} has the id {self.task.id}; give it its folder's name.")
        if altered := altered_files(stored):
            raise InputError(
                f"{stored.folder.root / altered[0]} does not match its digest; restore it, or run "
                "`taskmine check --accept-edits` if the edit was meant."
            )
        self.listed = self.task.fail_to_pass + self.task.pass_to_pass
        self._test_files = sorted(set(map(file_of, self.listed)))
        if lost := set(self._test_files) - stored.start.keys() - stored.hidden.keys():
            raise InputError(f"Task {self.task.id} lists tests in {min(lost)}, which it lacks; check hidden/.")
        if not self.task.prompt.strip():
            raise InputError(f"Task {self.task.id} has an empty prompt; write one in its task.yaml.")

    @cached_property
    def setup(self) -> TaskSetup:
        stored, image = self.stored, self.terms.image
        if stored.environment:
            setup = TaskSetup(stored.environment, self.task.recipe or Recipe(), stored.runner_settings)
        else:
            settings = self.terms.settings.for_repository(self.task.source)
            setup = Grader(self.terms.open_sandbox(), stored, settings).setup
        environment = setup.environment
        if image:
            environment = environment.based_on(image)
        elif (environment.own_image or environment.image or "").startswith("sha256:"):
            raise InputError(f"Task {self.task.id} was mined in an image that has no name; name one with --image.")
        return replace(setup, environment=environment)

    def _portable(self, tree: Tree, request: RunRequest) -> PortableSteps:
        return portable_steps(self.setup, tree, request)

    def _job(self, portable: PortableSteps) -> dict[str, object]:
        limits = self.setup.recipe.limits.model_dump()
        return {"variables": VARIABLES, "limits": limits, "mtime": MTIME, "builds": _steps(portable.builds)}

    @cached_property
    def _snapshot(self) -> File:
        if self.task.digests:
            return File.of(self.stored.folder.snapshot.read_bytes())
        stream = io.BytesIO()  # one that was made by hand may hold history
        write_archive(self.stored.start, stream)
        return File.of(stream.getvalue())

    @property
    def solution_patch(self) -> bytes | None:
        """As plain `git apply` takes it, which is stricter than we are about a patch that was saved by hand."""
        if (solution := self.stored.solution) is None:
            return None
        patch = self.stored.folder.solution.read_bytes()
        return (
            patch if patch.startswith(b"diff ") and patch.endswith(b"\n") else make_patch(self.stored.start, solution)
        )

    def image(self, shared: Sequence[str], files: Tree, own: Sequence[str]) -> dict[str, File]:
        """A build context. The `shared` instructions come before the task's files, so that Docker can reuse them."""
        environment = self.setup.environment
        context = environment_files(environment)
        copy = [f"COPY taskmine {work_tree.HOME}", f"RUN chmod 700 {work_tree.HOME}"]
        # The tools keep a container alive with a process that ignores SIGTERM, and wait many seconds for it to end.
        context["Dockerfile"] += lines("STOPSIGNAL SIGKILL", *shared, *copy, *own)
        ours = {f"taskmine/{path}": file for path, file in {SNAPSHOT_FILE: self._snapshot, **files}.items()}
        return {**{name: File.of(data) for name, data in context.items()}, **ours}

    def agent_image(self, *more: str) -> dict[str, File]:
        """Made from the start alone."""
        portable = self._portable(self.stored.start, RunRequest(only=()))
        files = {**carried_source(*_FOR_THE_AGENT), work_tree.STAGE_JOB: _json(self._job(portable))}
        variables = {name: value for name, value in VARIABLES.items() if name not in ("HOME", "USER")}
        variables |= portable.variables
        # Harbor runs commands as root with this PATH, so no folder that the agent can write may come first.
        variables["PATH"] = ":".join(sorted(variables["PATH"].split(":"), key=lambda folder: folder.startswith(REPO)))
        own = [*self._declared(variables), f"RUN {carried_command('work_tree', 'stage')}"]
        return self.image([_GIT, f"RUN useradd --create-home --shell /bin/bash {work_tree.USER}"], files, [*own, *more])

    def _declared(self, variables: Mapping[str, str]) -> list[str]:
        if broken := [name for name, value in variables.items() if re.search(r"[\r\n]", value)]:
            raise InputError(
                f"A Dockerfile cannot hold the line break in {broken[0]} of task {self.task.id}; remove it."
            )
        quoted = {name: re.sub(r'["$\\]', r"\\\g<0>", value) for name, value in variables.items()}
        return ["ENV " + " ".join(f'{name}="{value}"' for name, value in quoted.items()), f"WORKDIR {REPO}"]

    @property
    def exported(self) -> Exported:
        task = self.task
        return Exported(
            task=task.id, version=self.stored.version, twin_of=task.twin_of, wall_seconds=task.budget.wall_seconds
        )

    def verifier(self) -> dict[str, File]:
        """The files that go beside the snapshot, in an image that no agent works in."""
        stored, task = self.stored, self.task
        fixed = overlay(stored.solution or stored.start, stored.hidden, task.delete)
        portable = self._portable(fixed, RunRequest(only=self.listed, seed=HASH_SEEDS[2], plant=True))
        job = {
            "canary": self.terms.canary,
            "exported": self.exported.model_dump(),
            **self._job(portable),
            **task.model_dump(include={"fail_to_pass", "pass_to_pass", "delete", "solution_hooks"}),
            "test_paths": task.test_paths or (task.test_dir, *self._test_files),
            "tests": _steps(portable.tests),
            "report": f"{TASK}/{REPORT}",
            "hidden": pack(stored.hidden),
            "runner_settings": pack(self.setup.runner_settings),
            "solution": None if stored.solution is None else pack(stored.solution, stored.start),
        }
        return {**carried_source(*_FOR_THE_VERIFIER), verifier.JOB: _json(job)}
