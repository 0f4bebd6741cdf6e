"""Reading the folder that Harbor leaves for a trial, which is one agent's attempt at one task."""

import json
import logging
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import AliasPath, ConfigDict, Field

from taskmine.core import documents
from taskmine.core.documents import FrozenModel
from taskmine.core.errors import InputError
from taskmine.formats.carried.files import PackedTree
from taskmine.formats.carried.layout import GRADE_FILE
from taskmine.formats.harbor import ATTEMPT_FILE
from taskmine.formats.manifest import ExportedTask

RESULT_FILE = "result.json"
log = logging.getLogger("taskmine")


class _HarborRecord(FrozenModel):
    """The base class for the JSON objects that are read from Harbor's output files.

    Unknown keys are ignored, so that later versions of Harbor may add keys.
    """

    model_config = ConfigDict(extra="ignore", protected_namespaces=())


class _HarborAgentConfig(_HarborRecord):
    """The options that the user gave Harbor for the agent."""

    import_path: str | None = None
    override_timeout_sec: float | None = None
    max_timeout_sec: float | None = None
    options: dict[str, Any] = Field(default_factory=dict, validation_alias=AliasPath("kwargs"))
    skills: list[Any] = Field(default_factory=list)
    mcp_servers: list[Any] = Field(default_factory=list)


class _HarborTaskConfig(_HarborRecord):
    """The path of the task's folder, as the user gave it to Harbor."""

    path: str | None = None


class _HarborTrialConfig(_HarborRecord):
    """The settings with which Harbor ran one attempt at one task."""

    job_id: str | None = None
    task: _HarborTaskConfig = Field(default_factory=_HarborTaskConfig)
    agent: _HarborAgentConfig = Field(default_factory=_HarborAgentConfig)
    timeout_multiplier: float = 1
    agent_timeout_multiplier: float | None = None
    extra_instructions: list[Any] = Field(default_factory=list)
    extra_instruction_paths: list[Any] = Field(default_factory=list)


class _HarborModelInfo(_HarborRecord):
    """The language model that the agent used."""

    name: str
    provider: str | None = None


class _HarborAgentInfo(_HarborRecord):
    """The name, version and model of the agent that Harbor ran."""

    name: str
    version: str | None = None
    model_info: _HarborModelInfo | None = None


class HarborUsage(_HarborRecord):
    """The tokens and money that the agent spent. None means that the agent did not say."""

    n_input_tokens: int | None = None  # Cached tokens are included.
    n_cache_tokens: int | None = None
    n_output_tokens: int | None = None
    cost_usd: float | None = None


class _HarborRewards(_HarborRecord):
    """The scores that Harbor recorded for an attempt, by name. taskmine's grader gives only one, called `reward`."""

    rewards: dict[str, float] | None = None


class _HarborException(_HarborRecord):
    """The exception that ended an attempt in Harbor. Its message is not read, since it may hold an API key."""

    exception_type: str


class _HarborTiming(_HarborRecord):
    """When one phase of an attempt in Harbor, such as the agent's work, began and ended."""

    started_at: datetime | None = None
    finished_at: datetime | None = None


class HarborResult(_HarborRecord):
    """The result.json that Harbor writes for each trial, which is one agent's attempt at one task."""

    task_name: str
    trial_name: str
    started_at: datetime
    config: _HarborTrialConfig = Field(default_factory=_HarborTrialConfig)
    agent_info: _HarborAgentInfo
    agent_result: HarborUsage | None = None
    agent_execution: _HarborTiming | None = None
    verifier_result: _HarborRewards | None = None
    exception_info: _HarborException | None = None

    @property
    def reward(self) -> float | None:
        """Return the attempt's score, which is 1 for a pass and 0 for a failure, or None if it was not graded."""
        if not self.verifier_result or not self.verifier_result.rewards:
            return None
        return self.verifier_result.rewards.get("reward")

    @property
    def seconds(self) -> float | None:
        """Return how long the agent worked, or None if Harbor did not record it."""
        timing = self.agent_execution
        if not timing or not timing.started_at or not timing.finished_at:
            return None
        return (timing.finished_at - timing.started_at).total_seconds()


class VerifierGrade(_HarborRecord):
    """The grade.json that taskmine's exported grading program wrote for one attempt in Harbor."""

    verdict: str
    tampered: bool
    exported: ExportedTask


class HarborTrial:
    """One finished Harbor trial (one agent's attempt at one task), read from the folder that Harbor wrote for it.

    `result` is Harbor's result.json. `grade` is the grade.json of taskmine's grading program, or None if the attempt
    was not graded.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.result = documents.load_json(HarborResult, folder / RESULT_FILE)
        self.task_folder_name = self.result.task_name.rpartition("/")[2]
        self.grade: VerifierGrade | None = None
        grade_file = self._find_file(f"verifier/{GRADE_FILE}")
        # The agent can write to the verifier's folder until the verifier starts, so a grade counts only with a reward.
        if grade_file and self.result.reward is not None:
            self.grade = documents.load_json(VerifierGrade, grade_file)

    @property
    def oracle_failed(self) -> bool:
        """Return whether Harbor's `oracle` agent failed to apply the real fix. For any other agent, return False.

        Harbor records no exception for that failure. The only sign is the file agent/exit-code.txt.
        """
        return self.result.agent_info.name == "oracle" and self._find_file("agent/exit-code.txt") is not None

    def read_changes(self) -> PackedTree | None:
        """Return the files that the agent added, changed or deleted, or None if that record was not kept.

        Raises InputError if the record is not valid JSON.
        """
        path = self._find_file(f"artifacts{ATTEMPT_FILE}")
        if not path:
            return None
        try:
            changes: PackedTree | None = json.loads(path.read_bytes())
        except ValueError:
            raise InputError(f"{path} is not valid JSON; copy the job again.") from None
        return changes

    def read_trajectory(self) -> dict[str, Any] | None:
        """Return Harbor's record of the agent's steps (trajectory.json), or None if it is missing or damaged.

        When an agent summarises its context, the record continues in a further file. The steps of all such files are
        joined and renumbered from 1. A damaged record is logged as a warning.
        """
        try:
            parts = self._read_trajectory_parts()
            steps: list[dict[str, Any]] = []
            for part in parts:
                steps += part["steps"]
            numbered = [{**step, "step_id": number} for number, step in enumerate(steps, 1)]
        except (InputError, ValueError, TypeError, KeyError, AttributeError):
            log.warning("The trajectory in %s is damaged, so its trial has no trace.", self.folder)
            return None
        return {**parts[-1], "steps": numbered} if parts else None

    def _read_trajectory_parts(self) -> list[dict[str, Any]]:
        """Return the parsed content of each file that records the agent's steps, in order.

        The first file is agent/trajectory.json, and each file may name the next. No file is read twice, so a loop ends.
        """
        parts: dict[Path, dict[str, Any]] = {}
        path = self._find_file("agent/trajectory.json")
        while path and path not in parts:
            parts[path] = json.loads(documents.read_text(path))
            continuation = parts[path].pop("continued_trajectory_ref", None)
            path = self._find_file(f"agent/{continuation}") if continuation else None
        return list(parts.values())

    def _find_file(self, name: str) -> Path | None:
        """Return the path of the file `name` in this attempt's folder, or None if there is no such file.

        A symbolic link that points outside the folder also gives None, because an agent could use such a link to bring
        the host's files into a task set.
        """
        path = self.folder / name
        return path if path.is_file() and path.resolve().is_relative_to(self.folder.resolve()) else None
