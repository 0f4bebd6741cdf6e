"""Making what every export format needs for a task: a Docker image for the agent, and a verifier.

The verifier is a program that grades an attempt without an installed taskmine. The image and the verifier work for
tasks in any programming language.
"""

import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from taskmine.core.archives import write_archive
from taskmine.core.errors import InputError
from taskmine.core.patches import make_patch
from taskmine.core.settings import Settings
from taskmine.core.taskset import SNAPSHOT_FILE
from taskmine.core.tree import MTIME, File, Tree, prefix_paths
from taskmine.formats.carried.files import pack
from taskmine.formats.carried.layout import AGENT_USER, PRIVATE_FOLDER, STAGE_JOB, VERIFIER_JOB
from taskmine.formats.manifest import ExportedTask
from taskmine.formats.programs import as_lines, program_command, program_files
from taskmine.languages.portable import environment_files, portable_steps
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.run_records import REPORT, PortableSteps, RunRequest
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.paths import REPO, TASK
from taskmine.sandbox.session import VARIABLES
from taskmine.sandbox.steps import Step
from taskmine.tasks.grader import Grader, grading_inputs, grading_request, recorded_setup, require_test_files
from taskmine.tasks.records.task import StoredTask, altered_files
from taskmine.tasks.rules.overlay import overlay

_INSTALL_GIT = (
    "RUN command -v git || (apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y "
    "--no-install-recommends git && rm -rf /var/lib/apt/lists/*)"
)


@dataclass(frozen=True)
class ExportOptions:
    """The options that apply to every task of one export."""

    settings: Settings
    image: str | None  # The Docker base image. With None, each task keeps the image of its own environment.
    canary: str  # The line that marks the export's files, so that a model trained on them can be recognised.
    open_sandbox: Callable[[], Sandbox]  # Called only for a task that records no environment.


class TaskBundle:
    """One task that is being exported, with methods that make the files which every export format needs.

    Those files are the Docker build context of the agent's image, the program that grades attempts, and the real fix as
    a patch.
    """

    def __init__(self, stored: StoredTask, options: ExportOptions) -> None:
        """Take the task and the export's options, and check that the task can be exported.

        Raises InputError if the task's id differs from its folder's name, if a file no longer matches its recorded
        digest, if a needed test file is missing, or if the prompt is empty.
        """
        self.stored = stored
        self.task = stored.task
        self.options = options
        if self.task.id != stored.folder.root.name:
            raise InputError(f"{stored.folder.record} has the id {self.task.id}; give it its folder's name.")
        if altered := altered_files(stored):
            raise InputError(
                f"{stored.folder.root / altered[0]} does not match its digest; restore it, or run "
                "`taskmine check --accept-edits` if the edit was meant."
            )
        require_test_files(stored, self.task.fail_to_pass + self.task.pass_to_pass)
        if not self.task.prompt.strip():
            raise InputError(f"Task {self.task.id} has an empty prompt; write one in its task.yaml.")

    @cached_property
    def setup(self) -> TaskSetup:
        """Return what the task's tests need: the software to install, and how to build and test the project.

        If the task does not record what to install, a sandbox is opened to find out. A Docker base image in the
        export's options replaces the task's image. Without that option, InputError is raised if the task's image has
        only a `sha256:` id and no name.
        """
        setup = recorded_setup(self.stored)
        if not setup:
            settings = self.options.settings.for_repository(self.task.source)
            setup = Grader(self.options.open_sandbox(), self.stored, settings).setup
        environment = setup.environment
        if self.options.image:
            return replace(setup, environment=environment.based_on(self.options.image))
        if (environment.own_image or environment.image or "").startswith("sha256:"):
            raise InputError(f"Task {self.task.id} was mined in an image that has no name; name one with --image.")
        return setup

    @property
    def exported(self) -> ExportedTask:
        """Return the task's id, version and time limit, by which a later import knows which task a result is for."""
        task = self.task
        return ExportedTask(
            task=task.id, version=self.stored.version, twin_of=task.twin_of, wall_seconds=task.budget.wall_seconds
        )

    @property
    def solution_patch(self) -> bytes | None:
        """Return the real fix as a patch that plain `git apply` accepts, or None if the task has no solution.

        Git is stricter than taskmine about a patch that was saved by hand. So the patch is generated again unless the
        stored file starts with `diff ` and ends with a newline.
        """
        if self.stored.solution is None:
            return None
        patch = self.stored.folder.solution.read_bytes()
        if patch.startswith(b"diff ") and patch.endswith(b"\n"):
            return patch
        return make_patch(self.stored.start, self.stored.solution)

    def build_context(self, private_files: Tree, before: Sequence[str], after: Sequence[str]) -> dict[str, File]:
        """Return a Docker build context for an image with the task's dependencies installed.

        The Dockerfile copies the task's start.tar.gz and `private_files` into a folder that only root can read.
        `before` and `after` are Dockerfile instructions to run before and after that copy. Tasks with the same
        dependencies share Docker's cached layers up to the copy.
        """
        context = environment_files(self.setup.environment)
        context["Dockerfile"] += as_lines(
            # Harbor and swebench keep a container alive with a process that ignores SIGTERM, and would wait many
            # seconds for it to end.
            "STOPSIGNAL SIGKILL",
            *before,
            f"COPY taskmine {PRIVATE_FOLDER}",
            f"RUN chmod 700 {PRIVATE_FOLDER}",
            *after,
        )
        files = {name: File.of(data) for name, data in context.items()}
        return files | prefix_paths("taskmine", {SNAPSHOT_FILE: self._snapshot, **private_files})

    def agent_image(self, *last_instructions: str) -> dict[str, File]:
        """Return the Docker build context of the image in which an agent works.

        The image holds the code before the fix, already built, and nothing of the fix or the hidden tests.
        `last_instructions` are added at the end of the Dockerfile.
        """
        steps = portable_steps(self.setup, self.stored.start, RunRequest(only=()))
        variables = {name: value for name, value in VARIABLES.items() if name not in ("HOME", "USER")}
        variables |= steps.variables
        # Harbor runs commands as root with this PATH, so the folders that the agent can write must come last.
        variables["PATH"] = ":".join(sorted(variables["PATH"].split(":"), key=lambda folder: folder.startswith(REPO)))
        return self.build_context(
            {**program_files("work_tree"), STAGE_JOB: _json_file(self._build_job(steps))},
            before=[_INSTALL_GIT, f"RUN useradd --create-home --shell /bin/bash {AGENT_USER}"],
            after=[
                self._env_instruction(variables),
                f"WORKDIR {REPO}",
                f"RUN {program_command('work_tree', 'stage')}",
                *last_instructions,
            ],
        )

    def verifier_files(self) -> dict[str, File]:
        """Return the source files of the program that grades attempts, and the JSON file with its data for this task.

        That data includes the hidden tests and the real fix, so these files must never be put where an agent works.
        """
        stored = self.stored
        inputs = grading_inputs(stored, self.setup)
        fix = overlay(stored.solution or stored.start, stored.hidden, inputs.delete)
        steps = portable_steps(self.setup, fix, grading_request(inputs))
        job = {
            "canary": self.options.canary,
            "exported": self.exported.model_dump(),
            **self._build_job(steps),
            "delete": inputs.delete,
            "solution_hooks": inputs.solution_hooks,
            "fail_to_pass": inputs.fail_to_pass,
            "pass_to_pass": inputs.pass_to_pass,
            "test_paths": inputs.test_paths,
            "tests": _packed_steps(steps.tests),
            "report": f"{TASK}/{REPORT}",
            "hidden": pack(inputs.hidden),
            "runner_settings": pack(inputs.runner_settings),
            "solution": None if stored.solution is None else pack(stored.solution, stored.start),
        }
        return {**program_files("verifier"), VERIFIER_JOB: _json_file(job)}

    @cached_property
    def _snapshot(self) -> File:
        """Return the task's start.tar.gz, the archive of the code before the fix.

        If the task records no checksums, someone made its archive by hand. Such an archive may hold git history, so
        this returns a fresh archive of the task's files instead.
        """
        if self.task.digests:
            return File.of(self.stored.folder.snapshot.read_bytes())
        stream = io.BytesIO()
        write_archive(self.stored.start, stream)
        return File.of(stream.getvalue())

    def _build_job(self, steps: PortableSteps) -> dict[str, object]:
        """Return the data that `StepRunner` needs in order to build the project inside an exported image.

        The dict holds the environment variables, the resource limits, the modification time for files, and the build
        steps.
        """
        limits = self.setup.recipe.limits.model_dump()
        return {"variables": VARIABLES, "limits": limits, "mtime": MTIME, "builds": _packed_steps(steps.builds)}

    def _env_instruction(self, variables: Mapping[str, str]) -> str:
        """Return the Dockerfile instruction that sets these variables. Raises InputError if one has a line break."""
        assignments = []
        for name, value in variables.items():
            if "\r" in value or "\n" in value:
                raise InputError(
                    f"A Dockerfile cannot hold the line break in {name} of task {self.task.id}; remove it."
                )
            escaped = re.sub(r'["$\\]', r"\\\g<0>", value)  # `a "$b"` becomes `a \"\$b\"`.
            assignments.append(f'{name}="{escaped}"')
        return "ENV " + " ".join(assignments)


def _json_file(value: object) -> File:
    return File.of(json.dumps(value).encode())


def _packed_steps(steps: Sequence[Step]) -> list[dict[str, object]]:
    return [{"script": step.script, "variables": dict(step.variables), "files": pack(step.files)} for step in steps]
