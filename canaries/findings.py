"""`audits/TIME.json`: what an audit found."""

from typing import Literal

from pydantic import Field

from taskmine.core.documents import FrozenModel, Record

Status = Literal["passed", "failed", "inconclusive", "not_run"]
CheckName = Literal["canary_scan", "canary_probe", "twin_gap", "blind", "self_check", "drift", "saturation"]
ALARMS = ("canary_scan", "canary_probe", "twin_gap", "self_check")  # the others only advise


class Finding(FrozenModel):
    name: CheckName
    status: Status
    reason: str
    advice: dict[str, str] = Field(default_factory=dict)  # by task
    examined: tuple[str, ...] = ()  # the tasks whose earlier advice from this check it replaces
    figures: dict[str, float] = Field(default_factory=dict)

    @property
    def is_alarm(self) -> bool:
        return self.status == "failed" and self.name in ALARMS


class Audit(Record):
    id: str
    time: str
    since: str  # the period that evidence about a model must come from
    model: str | None = None
    taskset_digest: str
    tasks: int
    alarm: bool
    checks: tuple[Finding, ...]
    errors: tuple[str, ...] = ()  # of our machinery, or in reaching the model
    tokens: int = 0
