"""The record of an audit, as it is stored in `audits/ID.json`."""

from typing import Literal

from pydantic import Field

from taskmine.core.documents import FrozenModel, Record

FindingStatus = Literal["passed", "failed", "inconclusive", "not_run"]
CheckName = Literal["canary_scan", "canary_probe", "twin_gap", "blind", "self_check", "drift", "saturation"]
# When any other check fails, it only gives advice.
_CHECKS_THAT_RAISE_AN_ALARM = ("canary_scan", "canary_probe", "twin_gap", "self_check")


class Finding(FrozenModel):
    """The outcome of one of an audit's checks."""

    name: CheckName
    status: FindingStatus
    reason: str
    advice: dict[str, str] = Field(default_factory=dict)  # What the curator should do, by task id.
    examined: tuple[str, ...] = ()  # The tasks whose earlier advice from this check is replaced.
    figures: dict[str, float] = Field(default_factory=dict)

    @property
    def is_alarm(self) -> bool:
        """Return whether this check failed in a way that makes the tasks unreliable.

        That is so if the check found signs that a model has seen the tasks, or found a broken task. A failure of the
        `blind`, `drift` or `saturation` check only gives advice.
        """
        return self.status == "failed" and self.name in _CHECKS_THAT_RAISE_AN_ALARM


class Audit(Record):
    """The saved result of one `taskmine audit`, which looks for signs that a model has seen the tasks.

    `checks` has the outcome of each check. `alarm` is true if any check failed in a way that makes the tasks
    unreliable.
    """

    id: str
    time: str
    since: str  # The start of the audited period. Older attempts are not used to show that a model has seen a task.
    model: str | None = None
    taskset_digest: str
    tasks: int
    alarm: bool
    checks: tuple[Finding, ...]
    errors: tuple[str, ...] = ()  # Failures of taskmine's own machinery, or in reaching the model.
    tokens: int = 0
