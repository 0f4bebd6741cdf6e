"""Joining streamed replies, including those that are cut off or come from a server that only imitates an API."""

import pytest

from taskmine.agents.messages import ToolCall
from taskmine.agents.models import anthropic_messages, openai_chat, openai_responses
from tests.support.model_server import REPLY_BUILDERS, Say

FORMATS = {"/v1/chat/completions": openai_chat, "/v1/responses": openai_responses, "/v1/messages": anthropic_messages}


def reply_from(api_format, events):
    return api_format.parse_reply(api_format.join_stream(event for event in events if event != "[DONE]"))


def chat_delta(**delta):
    return {"model": "m", "choices": [{"index": 0, "delta": delta}]}


@pytest.mark.parametrize("path", FORMATS)
@pytest.mark.parametrize("arguments", ['{"a": 1, "cmd": "touch', "{cmd: 1}"])
def test_a_reply_that_is_cut_off_keeps_its_counts_and_its_malformed_arguments(path, arguments):
    _, events = REPLY_BUILDERS[path](Say("Let me", (("shell", arguments),), cut_off=True))
    reply = reply_from(FORMATS[path], events)
    assert (reply.message.text, reply.message.calls[0].malformed, reply.cut_off) == ("Let me", arguments, True)
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (100, 10)


@pytest.mark.parametrize("path", FORMATS)
def test_counts_that_a_stream_does_not_give_are_unknown(path):
    _, events = REPLY_BUILDERS[path](Say("Hello.", usage=None))
    reply = reply_from(FORMATS[path], events)
    assert (reply.message.text, reply.usage.input_tokens, reply.usage.output_tokens) == ("Hello.", None, None)


@pytest.mark.parametrize("index", [{}, {"index": 0}, {"index": 1}])
def test_a_chat_tool_call_may_repeat_its_id_and_have_any_index_or_none(index):
    functions = [{"name": "shell", "arguments": '{"a"'}, {"arguments": ": 1}"}]
    events = [chat_delta(tool_calls=[{**index, "id": "x", "function": function}]) for function in functions]
    assert reply_from(openai_chat, events).message.calls == [ToolCall("x", "shell", {"a": 1})]


def test_chat_counts_and_model_may_come_in_any_event():
    usage = {"prompt_tokens": 5, "completion_tokens": 2}
    events = [{"model": "", "choices": []}, chat_delta(content="Hi."), {"usage": usage}, chat_delta()]
    reply = reply_from(openai_chat, events)
    assert (reply.model_id, reply.usage.input_tokens, reply.usage.output_tokens) == ("m", 5, 2)


def test_responses_items_are_kept_when_the_last_event_has_none():
    _, events = REPLY_BUILDERS["/v1/responses"](Say("Hello."))
    events[-1]["response"]["output"] = []
    assert reply_from(openai_responses, events).message.text == "Hello."
