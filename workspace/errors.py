"""The two ways a command can fail. Each message is one sentence with the cause and the cure."""


class TaskmineError(Exception):
    exit_status = 3


class InputError(TaskmineError):
    """Bad usage or input: the user can put it right."""

    exit_status = 2


class MachineryError(TaskmineError):
    """Our machinery failed. This is never a verdict on a candidate or an attempt."""


def one_line(text: str, limit: int = 300) -> str:
    """Another program's words, shortened to fit inside one of our sentences."""
    flat = " ".join(text.split())
    return flat if len(flat) <= limit else flat[: limit - 1] + "…"
