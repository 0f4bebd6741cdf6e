"""`taskmine.describe`: having a model rewrite the prompts that were drafted from commit messages."""

from collections.abc import Sequence
from functools import partial

from taskmine.agents.messages import Message
from taskmine.agents.models.client import ModelClient
from taskmine.agents.models.endpoint import Endpoint
from taskmine.api.machines import local_workers
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.agent_settings import Sampling
from taskmine.curation.describing import DescribeResult, describe_tasks
from taskmine.curation.editor import TaskSetEditor

_MAX_REPLY_TOKENS = 8000


def describe(
    model: str,
    ids: Sequence[str] = (),
    taskset: Location | None = None,
    *,
    base_url: str | None = None,
    again: bool = False,
    jobs: int | None = None,
    progress: bool = False,
) -> list[DescribeResult]:
    """Have a model rewrite the prompts that were drafted from commit messages. Return one outcome per task.

    Each task's diff and failing tests are sent to the model. With no `ids`, this takes every task that the user has not
    dropped. A twin's id stands for the original task.

    A prompt that a person wrote is never rewritten. A prompt that a model wrote is rewritten only if you pass `again`.
    A task with a secret, such as an API key, is left out unless the user has accepted that secret as safe.
    """
    existing = open_taskset(taskset).require_existing()
    ask = partial(_ask_model, ModelClient(Endpoint.from_model_name(model, base_url)))
    with TaskSetEditor.open(existing) as editor:
        # A twin takes its prompt from its original, so naming a twin means its original.
        original_of = existing.twins()
        chosen = editor.choose([original_of.get(task_id, task_id) for task_id in ids], everything=True)
        return describe_tasks(editor, chosen, ask, model, local_workers(jobs, progress), again)


def _ask_model(client: ModelClient, system_prompt: str, turns: Sequence[str]) -> str | None:
    """Send a conversation to the model, and return its reply, or None if the reply was cut off.

    `turns` holds the messages in order: the user's first, then the assistant's, and so on.
    """
    messages = [Message("system", system_prompt)]
    for number, text in enumerate(turns):
        messages.append(Message("assistant" if number % 2 else "user", text))
    reply = client.complete(messages, Sampling(reply_tokens=_MAX_REPLY_TOKENS))
    if reply.cut_off:
        return None
    return reply.message.text.strip()
