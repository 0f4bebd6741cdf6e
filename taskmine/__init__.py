"""Mine a private git history for coding tasks, and prove each one in a sandbox.

Each name is loaded on first use, which keeps the command's start quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harnesses.harness import Harness
    from harnesses.models import Message
    from harnesses.workplace import ToolError
    from taskmine.api import grade, harvest, list_candidates, load_task, package
    from taskmine.auditing import audit, new_canary, plant_canary
    from taskmine.curation import check, curate, describe, review, twin
    from taskmine.exchange import (
        export_harbor,
        export_predictions,
        export_swebench,
        import_harbor_job,
        import_humaneval,
    )
    from taskmine.experiments import episodes, gate, report, run, trace
    from taskmine.upkeep import clean, doctor
    from tasks.validation.rejection import Rejected
    from workspace.errors import InputError, MachineryError, TaskmineError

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

_HOMES = {
    **dict.fromkeys(("InputError", "MachineryError", "TaskmineError"), "workspace.errors"),
    **dict.fromkeys(("clean", "doctor"), "taskmine.upkeep"),
    **dict.fromkeys(("check", "curate", "describe", "review", "twin"), "taskmine.curation"),
    **dict.fromkeys(("export_harbor", "export_swebench", "export_predictions"), "taskmine.exchange"),
    **dict.fromkeys(("import_harbor_job", "import_humaneval"), "taskmine.exchange"),
    **dict.fromkeys(("episodes", "gate", "report", "run", "trace"), "taskmine.experiments"),
    **dict.fromkeys(("audit", "new_canary", "plant_canary"), "taskmine.auditing"),
    "Harness": "harnesses.harness",
    "Message": "harnesses.models",
    "ToolError": "harnesses.workplace",
    "Rejected": "tasks.validation.rejection",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'taskmine' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "taskmine.api")), name)


def _claim_our_packages() -> None:
    """Our packages have generic names. Load them from beside this one, not from a `tasks.py` in the user's folder."""
    import os
    import sys

    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    try:
        for name in ("workspace", "sandbox", "tasks", "harnesses", "harvest", "perturb", "runner", "canaries"):
            import_module(name)
    finally:
        del sys.path[0]


_claim_our_packages()
