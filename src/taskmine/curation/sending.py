"""The Python API for running agents and reading their results."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from taskmine.tasks.records.task import StoredTask

if TYPE_CHECKING:
    from taskmine.agents.agent import Agent
    from taskmine.curation.editor import TaskSetEditor

log = logging.getLogger("taskmine")


def sendable_tasks(editor: "TaskSetEditor", ids: Sequence[str], agents: "Sequence[Agent]") -> list[StoredTask]:
    """Less those that would send a provider a secret that nobody has decided on."""
    twins, decisions = editor.taskset.twins(), editor.settings.secrets
    rows = {name: editor.ledger.candidates.get(twins.get(name, name)) for name in ids}
    withheld = [
        name for name, row in rows.items() if row and any(decisions.get(key) != "accept" for key in row.secrets)
    ]
    if withheld := withheld * any(agent.model for agent in agents):
        log.info("Left out: %d with a secret that is not yet decided on, such as %s.", len(withheld), withheld[0])
    return [StoredTask.load(editor.taskset, name) for name in ids if name not in withheld]
