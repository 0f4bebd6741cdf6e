"""What Harbor leaves in a trial's folder. Only what we use is read, so that later versions may add to it."""

import json
import logging
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import AliasPath, ConfigDict, Field

from taskmine.core import documents
from taskmine.core.documents import FrozenModel
from taskmine.core.errors import InputError
from taskmine.formats.carried.files import Packed
from taskmine.formats.carried.verifier import GRADE
from taskmine.formats.harbor import ATTEMPT
from taskmine.formats.manifest import Exported

RESULT_FILE = "result.json"
log = logging.getLogger("taskmine")


class _Theirs(FrozenModel):
    model_config = ConfigDict(extra="ignore", protected_namespaces=())


class _Agent(_Theirs):
    import_path: str | None = None
    override_timeout_sec: float | None = None
    max_timeout_sec: float | None = None
    options: dict[str, Any] = Field(default_factory=dict, validation_alias=AliasPath("kwargs"))
    skills: list[Any] = Field(default_factory=list)
    mcp_servers: list[Any] = Field(default_factory=list)


class _Task(_Theirs):
    path: str | None = None


class _Config(_Theirs):
    job_id: str | None = None
    task: _Task = Field(default_factory=_Task)
    agent: _Agent = Field(default_factory=_Agent)
    timeout_multiplier: float = 1
    agent_timeout_multiplier: float | None = None
    extra_instructions: list[Any] = Field(default_factory=list)
    extra_instruction_paths: list[Any] = Field(default_factory=list)


class _ModelInfo(_Theirs):
    name: str
    provider: str | None = None


class _AgentInfo(_Theirs):
    name: str
    version: str | None = None
    model_info: _ModelInfo | None = None


class Spending(_Theirs):
    n_input_tokens: int | None = None  # cached ones included
    n_cache_tokens: int | None = None
    n_output_tokens: int | None = None
    cost_usd: float | None = None


class _Rewards(_Theirs):
    rewards: dict[str, float] | None = None


class _Exception(_Theirs):
    exception_type: str


class _Timing(_Theirs):
    started_at: datetime | None = None
    finished_at: datetime | None = None


class Result(_Theirs):
    task_name: str
    trial_name: str
    started_at: datetime
    config: _Config = Field(default_factory=_Config)
    agent_info: _AgentInfo
    agent_result: Spending | None = None
    agent_execution: _Timing | None = None
    verifier_result: _Rewards | None = None
    exception_info: _Exception | None = None

    @property
    def reward(self) -> float | None:
        return (self.verifier_result.rewards or {}).get("reward") if self.verifier_result else None

    @property
    def seconds(self) -> float | None:
        timing = self.agent_execution or _Timing()
        return (
            (timing.finished_at - timing.started_at).total_seconds()
            if timing.finished_at and timing.started_at
            else None
        )


class VerifierGrade(_Theirs):
    """What our verifier wrote."""

    verdict: str
    tampered: bool
    exported: Exported


class HarborTrial:
    def __init__(self, folder: Path) -> None:
        self.folder, self.result = folder, documents.load_json(Result, folder / RESULT_FILE)
        self.name = self.result.task_name.rpartition("/")[2]
        # Until the verifier starts, its folder is open to the agent.
        path = self._file(f"verifier/{GRADE}") if self.result.reward is not None else None
        self.grade = documents.load_json(VerifierGrade, path) if path else None

    def _file(self, name: str) -> Path | None:
        """An agent can leave links in these folders, and they must not bring the host's files into a task set."""
        path = self.folder / name
        return path if path.is_file() and path.resolve().is_relative_to(self.folder.resolve()) else None

    @property
    def oracle_failed(self) -> bool:
        """Harbor records no exception for that."""
        return self.result.agent_info.name == "oracle" and bool(self._file("agent/exit-code.txt"))

    def changes(self) -> Packed | None:
        path = self._file(f"artifacts{ATTEMPT}")
        try:
            packed: Packed | None = json.loads(path.read_bytes()) if path else None
        except ValueError:
            raise InputError(f"{path} is not valid JSON; copy the job again.") from None
        return packed

    def trajectory(self) -> dict[str, Any] | None:
        """An agent that summarised its context goes on in further files, which are joined here."""
        parts: dict[Path, dict[str, Any]] = {}
        name = "trajectory.json"
        try:
            while (path := self._file(f"agent/{name}")) and path not in parts:
                parts[path] = json.loads(documents.read_text(path))
                name = parts[path].pop("continued_trajectory_ref", name)
            steps = [step for part in parts.values() for step in part["steps"]]
            numbered = [{**step, "step_id": number} for number, step in enumerate(steps, 1)]
        except (InputError, ValueError, TypeError, KeyError, AttributeError):
            log.warning("The trajectory in %s is damaged, so its trial has no trace.", self.folder)
            return None
        return {**parts[next(reversed(parts))], "steps": numbered} if parts else None
