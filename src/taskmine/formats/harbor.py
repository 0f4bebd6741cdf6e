"""Writing a task in the folder layout of Harbor, a tool that runs agents on tasks in containers."""

import ipaddress
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

import tomli_w

from taskmine.core.errors import InputError
from taskmine.core.tree import EXECUTABLE, File, Tree, prefix_paths
from taskmine.formats.bundle import TaskBundle
from taskmine.formats.carried.layout import AGENT_USER
from taskmine.formats.programs import as_lines, program_command
from taskmine.sandbox.paths import REPO
from taskmine.tasks.attempts import select_attempt
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.rules.attempt_files import AttemptFilter

ATTEMPT_FILE = "/opt/attempt.json"  # Harbor copies it from the agent's container to the verifier's.
_VERIFIER_LOGS = "/logs/verifier"
_MAX_GRADINGS = 3  # The verifier may grade the attempt, then the real fix as a control, and then the attempt again.
# Harbor allows this much on top of the task's own limits, so that the task's limits are hit before Harbor's.
_SPARE_SECONDS = 600
_SPARE_MB = 1024
_MAX_ARGUMENT_LENGTH = 100_000  # Linux refuses an argument of more than 128 KB.
_DNS_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
# Examples are `api.example.com` and `*.example.org`. The last label needs a letter, which rules out an IP address.
_HOST_NAME = re.compile(rf"(\*\.)?({_DNS_LABEL}\.)*(?=.*[a-z]){_DNS_LABEL}")
_COMPOSE_FILE = as_lines(
    "services:",
    "  main:",
    "    build:",
    "      network: host",
    "    network_mode: none",
    "    stop_grace_period: 0s",
)


@dataclass(frozen=True)
class HarborNetwork:
    """What network access the containers of a task exported to Harbor have.

    The agent's container can reach only `allowed_hosts`. The container that grades the attempt never has a network.
    """

    allowed_hosts: Sequence[str]  # The hosts that the agent may reach.
    compose: bool  # Whether Docker Compose cuts the network off. Harbor's own way needs images from a registry.

    @classmethod
    def from_options(cls, hosts: Sequence[str], compose: bool) -> "HarborNetwork":
        """Return the network access for the command-line options `--allow-host` (`hosts`) and `--compose`.

        Raises InputError if a host is malformed, or if both options are given.
        """
        if hosts and compose:
            raise InputError("--compose gives no network at all, so it cannot allow a host; leave one of them out.")
        return cls(sorted(set(map(_normalised_host, hosts))), compose)

    def verifier_settings(self) -> dict[str, object]:
        """Return the task.toml settings that leave the grading container with no network.

        If `self.compose` is true, the result is empty, because a Docker Compose file blocks the network instead.
        """
        return {} if self.compose else {"network_mode": "no-network"}

    def agent_settings(self) -> dict[str, object]:
        """Return the task.toml settings that let the agent's container reach only `self.allowed_hosts`.

        With no allowed hosts, the container gets no network, like the container that grades the attempt.
        """
        if self.allowed_hosts:
            return {"network_mode": "allowlist", "allowed_hosts": self.allowed_hosts}
        return self.verifier_settings()


def task_files(name: str, bundle: TaskBundle, network: HarborNetwork) -> Tree:
    """Return the files of one Harbor task, whose folder will be called `name`."""
    agent_image = bundle.agent_image()
    verifier_image = _verifier_image(bundle)
    if network.compose:
        for image in (agent_image, verifier_image):
            image["docker-compose.yaml"] = File.of(_COMPOSE_FILE)
    files = {
        "instruction.md": File.of(bundle.task.prompt.encode(errors="replace")),
        "task.toml": File.of(_task_toml(name, bundle, network)),
        **prefix_paths("environment", agent_image),
        **prefix_paths("tests", verifier_image),
    }
    if patch := bundle.solution_patch:
        files["solution/solution.patch"] = File.of(patch)
        files["solution/solve.sh"] = _script(
            bundle, f"git -C {REPO} apply --whitespace=nowarn /solution/solution.patch"
        )
    return files


def _normalised_host(given: str) -> str:
    """Return a host name, IP address or IP range in lower case, without surrounding spaces or a final dot.

    Raises InputError for anything else, such as a URL.
    """
    host = given.strip().lower().rstrip(".")
    if _HOST_NAME.fullmatch(host):
        return host
    try:
        ipaddress.ip_network(host)
    except ValueError:
        raise InputError(
            f"{given!r} is not a host; give a name, an address or a range, with no scheme, port or path."
        ) from None
    return host


def _script(bundle: TaskBundle, *commands: str) -> File:
    """Return an executable bash script that runs `commands` and stops at the first failure.

    A comment in it holds the export's canary, the random string that reveals a model trained on these files.
    """
    return File.of(as_lines("#!/bin/bash", f"# {bundle.options.canary}", "set -eu", *commands), EXECUTABLE)


def _verifier_image(bundle: TaskBundle) -> dict[str, File]:
    """Return the build context of the separate image in which Harbor grades an attempt."""
    image = bundle.build_context(bundle.verifier_files(), before=[], after=["COPY test.sh /tests/test.sh", "WORKDIR /"])
    image["test.sh"] = _script(
        bundle,
        f"rm -rf {_VERIFIER_LOGS}/reward.json {_VERIFIER_LOGS}/reward.txt",
        "chmod 700 /logs  # the tests run as another user, who must not reach the reward",
        program_command("verifier", ATTEMPT_FILE, _VERIFIER_LOGS),
    )
    return image


def _collect_command(stored: StoredTask) -> str:
    """Return the shell command that saves the agent's changes to a file. Harbor runs it when the agent has finished.

    The command discards caches and git-ignored files, but must keep any path that the real fix adds. Those paths are an
    argument of the command, because the agent's image must hold nothing of the fix.
    """
    solution = stored.solution or stored.start
    fix_paths = solution.keys() - stored.start.keys()
    if len(json.dumps(list(fix_paths))) > _MAX_ARGUMENT_LENGTH:
        # The list is too long, so keep only the paths that would otherwise be discarded as scratch files.
        fix_paths -= select_attempt(AttemptFilter(stored.start), solution).keys()
    return program_command("work_tree", "collect", ATTEMPT_FILE, json.dumps(sorted(fix_paths)))


def _task_toml(name: str, bundle: TaskBundle, network: HarborNetwork) -> bytes:
    task = bundle.task
    recipe = bundle.setup.recipe
    machine = {
        "cpus": min(task.validated.cpus, 2) if task.validated else 1,
        "build_timeout_sec": 1800,
        "memory_mb": recipe.limits.memory_mb + _SPARE_MB,
    }
    metadata: dict[str, object] = {"canary": bundle.options.canary}
    if task.origin:
        metadata["origin"] = task.origin
    # One grading builds each project and then runs the tests, and each of those steps may take the whole time limit.
    grading_seconds = (len(recipe.projects) + 1) * recipe.limits.run_seconds
    configuration = {
        "schema_version": "1.3",
        "artifacts": [ATTEMPT_FILE],
        "task": {"name": f"taskmine/{name}"},
        "metadata": metadata,
        "agent": {"timeout_sec": task.budget.wall_seconds, "user": AGENT_USER},
        "environment": {**machine, **network.agent_settings(), "workdir": REPO},
        "verifier": {
            "timeout_sec": _MAX_GRADINGS * grading_seconds + _SPARE_SECONDS,
            "user": "root",
            "environment_mode": "separate",
            "environment": {**machine, **network.verifier_settings()},
            "collect": [{"command": _collect_command(bundle.stored), "user": "root", "timeout_sec": _SPARE_SECONDS}],
        },
    }
    return tomli_w.dumps(configuration).encode()
