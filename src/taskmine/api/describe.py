"""The Python API for curating and checking a task set."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from taskmine.api.machines import workers
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.agent_settings import Sampling
from taskmine.curation.editor import TaskSetEditor

if TYPE_CHECKING:
    from taskmine.curation.describing import Described

_MAX_TOKENS = 8000


def describe(
    model: str,
    ids: Sequence[str] = (),
    taskset: Location | None = None,
    *,
    base_url: str | None = None,
    again: bool = False,
    jobs: int | None = None,
    progress: bool = False,
) -> "list[Described]":
    """Rewrite the drafts of the tasks that are not dropped. Each task's diff and tests are sent to the model."""
    from taskmine.agents.models import Endpoint, Message
    from taskmine.agents.models.client import Client
    from taskmine.curation.describing import describe

    home, client = open_taskset(taskset).existing(), Client(Endpoint.named(model, base_url))

    def ask(system: str, turns: Sequence[str]) -> str | None:
        said = [Message("assistant" if at % 2 else "user", text) for at, text in enumerate(turns)]
        reply = client.complete([Message("system", system), *said], Sampling(reply_tokens=_MAX_TOKENS))
        return None if reply.cut_off else reply.message.text.strip()

    with TaskSetEditor.open(home) as editor:
        twins = home.twins()
        chosen = editor.choose([twins.get(name, name) for name in ids], everything=True)
        return describe(editor, chosen, ask, model, workers(jobs, progress), again)
