"""Offering a Python function to a model as a tool: describing it in JSON Schema, and checking a call's arguments."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from taskmine.agents.agent_sandbox import AgentSandbox, ToolError
from taskmine.sandbox.session import CommandResult

# The first parameter is the agent's sandbox. The model supplies the others, each a string or an integer.
ToolFunction = Callable[..., str | CommandResult]


def tool_schema(tool: ToolFunction) -> dict[str, Any]:
    """Return the dict that describes the function `tool` to a model.

    It holds the function's `name`, its docstring as `description`, and the JSON schema of its arguments as
    `parameters`.
    """
    schema = _arguments_model(tool).model_json_schema()
    # Titles and defaults are left out. They would change what the model reads, and with it the harness's digest.
    properties = {name: {"type": details["type"]} for name, details in schema["properties"].items()}
    return {
        "name": tool.__name__,
        "description": inspect.getdoc(tool),
        "parameters": {"type": "object", "properties": properties, "required": schema.get("required", [])},
    }


def call_tool(tool: ToolFunction, work: AgentSandbox, arguments: Mapping[str, object]) -> str | CommandResult:
    """Call the function `tool` with the sandbox `work` and the `arguments` that a model gave, and return its result.

    Arguments that the tool does not take are ignored. Raise ToolError if an argument is missing or has the wrong type.
    """
    model = _arguments_model(tool)
    try:
        checked = model.model_validate(dict(arguments))
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        expected = "an integer" if model.model_fields[name].annotation is int else "a string"
        raise ToolError(f"{tool.__name__} needs `{name}`, as {expected}.") from None
    return tool(work, **dict(checked))


@cache
def _arguments_model(tool: ToolFunction) -> type[BaseModel]:
    """Build a pydantic model that validates the arguments of `tool`, except for the first, which is the sandbox."""
    _sandbox, *parameters = inspect.signature(tool).parameters.values()
    fields: dict[str, Any] = {}
    for parameter in parameters:
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[parameter.name] = (parameter.annotation, default)
    return create_model(tool.__name__, __config__=ConfigDict(strict=True), **fields)
