"""A task in Harbor's layout."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass

import tomli_w

from taskmine.core.errors import InputError
from taskmine.core.tree import EXECUTABLE, File, Tree, under
from taskmine.formats.bundle import Bundle, carried_command, lines
from taskmine.formats.carried import work_tree
from taskmine.sandbox.backends import REPO

ATTEMPT = "/opt/attempt.json"
_LOGS = "/logs/verifier"
_GRADINGS = 3  # the attempt, the solution as a control, and the attempt again
_SPARE_SECONDS, _SPARE_MB = 600, 1024  # for the verifier itself, so that the task's own limits are hit first
_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_COMPOSE = lines(
    "services:",
    "  main:",
    "    build:",
    "      network: host",
    "    network_mode: none",
    "    stop_grace_period: 0s",
)


def _checked_host(given: str) -> str:
    host = given.strip().lower().rstrip(".")
    if not re.fullmatch(rf"(\*\.)?({_LABEL}\.)*(?=.*[a-z]){_LABEL}", host):
        try:
            ipaddress.ip_network(host)
        except ValueError:
            raise InputError(
                f"{given!r} is not a host; give a name, an address or a range, with no scheme, port or path."
            ) from None
    return host


@dataclass(frozen=True)
class Network:
    allowed_hosts: Sequence[str]
    compose: bool  # cut off by Compose, since Harbor's own way needs images from a registry

    @classmethod
    def checked(cls, hosts: Sequence[str], compose: bool) -> "Network":
        if hosts and compose:
            raise InputError("--compose gives no network at all, so it cannot allow a host; leave one of them out.")
        return cls(sorted(set(map(_checked_host, hosts))), compose)

    @property
    def closed(self) -> dict[str, object]:
        return {} if self.compose else {"network_mode": "no-network"}

    @property
    def for_the_agent(self) -> dict[str, object]:
        return {"network_mode": "allowlist", "allowed_hosts": self.allowed_hosts} if self.allowed_hosts else self.closed


def _configuration(name: str, bundle: Bundle, network: Network) -> bytes:
    task, recipe = bundle.task, bundle.setup.recipe
    limits = recipe.limits
    machine = {"cpus": min(task.validated.cpus, 2) if task.validated else 1, "build_timeout_sec": 1800}
    machine["memory_mb"] = limits.memory_mb + _SPARE_MB
    configuration = {
        "schema_version": "1.3",
        "artifacts": [ATTEMPT],
        "task": {"name": f"taskmine/{name}"},
        "metadata": {"canary": bundle.terms.canary, **({"origin": task.origin} if task.origin else {})},
        "agent": {"timeout_sec": task.budget.wall_seconds, "user": work_tree.USER},
        "environment": {**machine, **network.for_the_agent, "workdir": REPO},
        "verifier": {
            "timeout_sec": _GRADINGS * (len(recipe.projects) + 1) * limits.run_seconds + _SPARE_SECONDS,
            "user": "root",
            "environment_mode": "separate",
            "environment": {**machine, **network.closed},
            "collect": [
                {
                    "command": carried_command("work_tree", "collect", ATTEMPT),
                    "user": "root",
                    "timeout_sec": _SPARE_SECONDS,
                }
            ],
        },
    }
    return tomli_w.dumps(configuration).encode()


def _script(bundle: Bundle, *commands: str) -> File:
    return File.of(lines("#!/bin/bash", f"# {bundle.terms.canary}", "set -eu", *commands), EXECUTABLE)


def task_files(name: str, bundle: Bundle, network: Network) -> Tree:
    compose = {"docker-compose.yaml": File.of(_COMPOSE)} if network.compose else {}
    verifier = bundle.image([], bundle.verifier(), ["COPY test.sh /tests/test.sh", "WORKDIR /"])
    verifier["test.sh"] = _script(
        bundle,
        f"rm -rf {_LOGS}/reward.json {_LOGS}/reward.txt",
        "chmod 700 /logs  # the tests run as another user, who must not reach the reward",
        carried_command("verifier", ATTEMPT, _LOGS),
    )
    files = {
        "instruction.md": File.of(bundle.task.prompt.encode(errors="replace")),
        "task.toml": File.of(_configuration(name, bundle, network)),
        **under("environment", {**bundle.agent_image(), **compose}),
        **under("tests", {**verifier, **compose}),
    }
    if patch := bundle.solution_patch:
        files["solution/solution.patch"] = File.of(patch)
        files["solution/solve.sh"] = _script(
            bundle, f"git -C {REPO} apply --whitespace=nowarn /solution/solution.patch"
        )
    return files
