"""Mine a private git history for coding tasks, and prove each one in a sandbox.

This is the public Python API. Each name in it is imported only when it is first used, so that the `taskmine` command
starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from taskmine.agents.agent_sandbox import ToolError
    from taskmine.agents.harness import Harness
    from taskmine.agents.messages import Message
    from taskmine.api.audit import audit
    from taskmine.api.canary import new_canary, plant_canary
    from taskmine.api.check import check
    from taskmine.api.clean import clean
    from taskmine.api.curate import curate
    from taskmine.api.describe import describe
    from taskmine.api.doctor import doctor
    from taskmine.api.export import export_harbor, export_predictions, export_swebench
    from taskmine.api.gate import gate
    from taskmine.api.grade import grade
    from taskmine.api.harvest import harvest, list_candidates
    from taskmine.api.import_ import import_harbor_job, import_humaneval
    from taskmine.api.package import package
    from taskmine.api.report import report
    from taskmine.api.review import review
    from taskmine.api.run import run
    from taskmine.api.show import episodes, trace
    from taskmine.api.tasksets import load_task
    from taskmine.api.twin import twin
    from taskmine.core.errors import InputError, MachineryError, TaskmineError
    from taskmine.tasks.rejection import Rejected

__all__ = [
    "Harness",
    "InputError",
    "MachineryError",
    "Message",
    "Rejected",
    "TaskmineError",
    "ToolError",
    "audit",
    "check",
    "clean",
    "curate",
    "describe",
    "doctor",
    "episodes",
    "export_harbor",
    "export_predictions",
    "export_swebench",
    "gate",
    "grade",
    "harvest",
    "import_harbor_job",
    "import_humaneval",
    "list_candidates",
    "load_task",
    "new_canary",
    "package",
    "plant_canary",
    "report",
    "review",
    "run",
    "trace",
    "twin",
]

_MODULE_OF = {
    "Harness": "taskmine.agents.harness",
    "InputError": "taskmine.core.errors",
    "MachineryError": "taskmine.core.errors",
    "Message": "taskmine.agents.messages",
    "Rejected": "taskmine.tasks.rejection",
    "TaskmineError": "taskmine.core.errors",
    "ToolError": "taskmine.agents.agent_sandbox",
    "audit": "taskmine.api.audit",
    "check": "taskmine.api.check",
    "clean": "taskmine.api.clean",
    "curate": "taskmine.api.curate",
    "describe": "taskmine.api.describe",
    "doctor": "taskmine.api.doctor",
    "episodes": "taskmine.api.show",
    "export_harbor": "taskmine.api.export",
    "export_predictions": "taskmine.api.export",
    "export_swebench": "taskmine.api.export",
    "gate": "taskmine.api.gate",
    "grade": "taskmine.api.grade",
    "harvest": "taskmine.api.harvest",
    "import_harbor_job": "taskmine.api.import_",
    "import_humaneval": "taskmine.api.import_",
    "list_candidates": "taskmine.api.harvest",
    "load_task": "taskmine.api.tasksets",
    "new_canary": "taskmine.api.canary",
    "package": "taskmine.api.package",
    "plant_canary": "taskmine.api.canary",
    "report": "taskmine.api.report",
    "review": "taskmine.api.review",
    "run": "taskmine.api.run",
    "trace": "taskmine.api.show",
    "twin": "taskmine.api.twin",
}


def __getattr__(name: str) -> Any:
    """Import a public name when it is first used."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'taskmine' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)
