"""The blind agent: the prompt and no repository. A task that it solves is remembered, or too easy."""

import re
import textwrap
from collections.abc import Iterator

from taskmine.agents.agent import Assignment, Attempt, ModelChoice
from taskmine.agents.agent_sandbox import ToolError
from taskmine.agents.edits import apply_diff
from taskmine.agents.meter import BudgetSpent
from taskmine.agents.models import Message
from taskmine.agents.models.refusals import ContextOverflow
from taskmine.core.cache import digest
from taskmine.core.tree import PLAIN, File, Tree, is_safe
from taskmine.languages.python.syntax import field, members, parse
from taskmine.tasks.changes.classes import Classifier
from taskmine.tasks.rules.overlay import overlay

INSTRUCTIONS = """\
You cannot see the repository. From the issue alone, write the patch that resolves it, in fenced code blocks. Give
- a unified diff, whose line numbers need not be right; or
- for Python, each changed function whole, inside its class if it has one, with any imports that it needs. Start the \
block with `# file: PATH` if you know the file."""
_BLOCK = re.compile(r"(?ms)^```[^\n]*\n(.*?)^```")
_NAMED = re.compile(r"(?im)^#\s*(?:file|path):\s*`?([^\s`]+)")


def _definitions(source: bytes) -> Iterator[tuple[tuple[str, ...], bool, int, int]]:
    """Each function and class outside functions: its dotted name, whether it is a class, and its whole lines."""
    for owner, outer, node in members(parse(source)):
        if node.type in ("function_definition", "class_definition"):
            start = source.rfind(b"\n", 0, outer.start_byte) + 1
            yield (*owner, field(node, "name")), node.type == "class_definition", start, outer.end_byte


def _merged(source: bytes, answer: bytes) -> bytes:
    """A function takes the place of its namesake. What is new goes at the end of its class, or of the file."""
    added: set[tuple[str, ...]] = set()
    for name, is_class, start, end in _definitions(answer):
        known = {found: (first, last) for found, _, first, last in _definitions(source)}
        places = [found for found in known if found == name] or [
            found for found in known if found[-len(name) :] == name
        ]
        if (is_class and places) or any(name[:depth] in added for depth in range(1, len(name))):
            continue
        if len(places) > 1:
            raise ToolError(f"{'.'.join(name)} could be any of {len(places)} functions.")
        code = textwrap.dedent(answer[start:end].decode())
        if places:
            first, last = known[places[0]]
            indent, gap = re.findall(rb"[ \t]*", source[first:last])[0].decode(), ""
        else:
            first = last = known.get(name[:-1], (0, len(source)))[1]
            indent, gap = "    " * (len(name) - 1), "\n\n"
            added.add(name)
        source = source[:first] + (gap + textwrap.indent(code, indent)).encode() + source[last:]
    imports = [node.text or b"" for node in parse(answer).named_children if node.type.startswith("import_")]
    at = next((node.start_byte for node in parse(source).named_children if node.type.startswith("import_")), 0)
    return source[:at] + b"".join(line + b"\n" for line in imports if line not in source) + source[at:]


def _home(block: str, sources: Tree) -> str:
    """The one source file that a block is for: by its stated path, or by the names that it defines."""
    stated = match[1] if (match := _NAMED.search(block)) else None
    named = [path for path in sources if stated and f"/{path}".endswith(f"/{stated}")]
    if len(named) == 1:
        return named[0]
    wanted = {name[-1] for name, *_ in _definitions(block.encode())}
    likely = {
        path: file.read() for path, file in sources.items() if any(name.encode() in file.read() for name in wanted)
    }
    scores = {path: len(wanted & {name[-1] for name, *_ in _definitions(data)}) for path, data in likely.items()}
    best = [path for path, score in scores.items() if score and score == max(scores.values())]
    if len(best) != 1:
        raise ToolError(f"{len(best)} files define what a block of the answer does.")
    return best[0]


def applied(answer: str, start: Tree, is_source: Classifier) -> Tree:
    tree = dict(start)

    def read(path: str) -> str:
        if path not in tree:
            raise ToolError(f"There is no file {path}.")
        return tree[path].read().decode(errors="surrogateescape")

    for block in _BLOCK.findall(answer) or [answer]:
        if re.search(r"(?m)^\+\+\+ ", block):
            files = apply_diff(block, read)
        elif any(_definitions(code := textwrap.dedent(block).encode())) and not re.search(r"def test", block):
            path = _home(
                code.decode(), {p: f for p, f in tree.items() if p.endswith(".py") and is_source(p) == "source"}
            )
            files = {path: _merged(tree[path].read(), code).decode(errors="surrogateescape")}
        else:
            continue
        if unsafe := [path for path in files if not is_safe(path)]:
            raise ToolError(f"{unsafe[0]} is outside the repository.")
        written = {
            p: File.of(t.encode(errors="surrogateescape"), tree[p].mode if p in tree else PLAIN)
            for p, t in files.items()
            if t is not None
        }
        tree = overlay(tree, written, files)
    if tree == start:
        raise ToolError("The answer holds no change.")
    return tree


class BlindAgent:
    name = "blind"

    def __init__(self, model: ModelChoice) -> None:
        self._model, self.variables = model, {"tools": "none"}
        self.model: ModelChoice | None = model
        self.digest: str | None = digest(INSTRUCTIONS)

    def attempt(self, assignment: Assignment) -> Attempt:
        problem, meter, trace = assignment.problem, assignment.meter, assignment.trace
        history, start = [Message("system", INSTRUCTIONS), Message("user", problem.prompt)], problem.stored.start
        for message in history:
            trace.show(message)
        client = self._model.client
        meter.start()
        try:
            reply = client.complete(history, self._model.sampling, meter=meter)
            trace.replied(reply, meter.seconds)
            answer = reply.message.text.encode(errors="replace").decode()
            return Attempt(applied(answer, start, Classifier(problem.settings, lambda: start)))
        except BudgetSpent as spent:
            return Attempt(None, spent.ending, "did_not_apply", "No answer came within the budget.")
        except (ToolError, ContextOverflow) as error:
            return Attempt(None, "finished", "did_not_apply", str(error))
