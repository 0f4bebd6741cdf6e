"""Running an off-the-shelf agent on one task."""

import re
from contextlib import closing

from taskmine.agents.agent import Assignment, Attempt, ModelChoice
from taskmine.agents.agent_sandbox import AgentSandbox
from taskmine.agents.command.gateway import ADDRESS, PORT, Gateway
from taskmine.agents.command.installing import install, require_pinned
from taskmine.agents.meter import BudgetSpent
from taskmine.agents.models.refusals import ContextOverflow
from taskmine.core.agent_settings import CommandSettings
from taskmine.core.cache import digest
from taskmine.core.errors import InputError, MachineryError, one_line
from taskmine.sandbox.backends import TASK
from taskmine.sandbox.port_forward import PortForward
from taskmine.sandbox.session import PATH

_PROMPT_FILE = f"{TASK}/prompt.md"
_PLACEHOLDER = "placeholder-the-gateway-holds-the-key"
_BACKSTOP_SECONDS = 86_400  # the gateway stops it, since only that knows how long a provider kept it waiting
_USUAL_SCRATCH = ("*.traj.json", ".aider*", ".claude/", "nohup.out")


class CommandAgent:
    def __init__(self, name: str, command: CommandSettings, model: ModelChoice) -> None:
        if not command.command:
            raise InputError(f"The harness {name} has no `command`; give the one that takes the prompt.")
        if model.endpoint.api not in command.apis:
            raise InputError(
                f"The harness {name} cannot speak to {model.endpoint}; choose a model of {command.apis[0]}/."
            )
        require_pinned(name, command)
        self.name, self._command, self._model = name, command, model
        self.model: ModelChoice | None = model
        self.digest: str | None = digest(command.model_dump())
        self.variables = {"program": f"{' '.join(command.pip + command.npm) or 'own'} ({self.digest[:8]})"}

    def _variables(self, path: str) -> dict[str, str]:
        endpoint = self._model.endpoint
        ours = {"TASKMINE_PROMPT_FILE": _PROMPT_FILE, "TASKMINE_API": endpoint.api, "TASKMINE_MODEL": endpoint.model}
        prefix, address = endpoint.api.upper(), f"http://{ADDRESS}{'/v1' * (endpoint.api == 'openai')}"
        ours |= {f"{prefix}_BASE_URL": address, f"{prefix}_API_BASE": address, f"{prefix}_API_KEY": _PLACEHOLDER}
        return {**ours, "PATH": path, **self._command.variables}

    def attempt(self, assignment: Assignment) -> Attempt:
        problem, meter, trace = assignment.problem, assignment.meter, assignment.trace
        installed = install(problem.sandbox, self._command, problem.settings)
        trace.note(installed=installed.pins)
        with closing(AgentSandbox(problem, meter, installed.volumes)) as work:
            projects = {
                re.sub(r"[-_.]+", "-", name).lower()
                for name in re.findall(r"(?m)^site/([^/-]+)-[^/]*-info/", "\n".join(work.stage.files))
            }
            if copies := projects & {pin.partition("==")[0] for pin in installed.pins}:
                raise InputError(
                    f"{self.name} needs a release of {min(copies)}, which may hold the fix; leave its tasks out."
                )
            work.write(_PROMPT_FILE, problem.prompt)
            # Last on the path, so that the project's own interpreter and tools stay the ones that are found.
            variables = self._variables(":".join([work.stage.variables.get("PATH", PATH), *installed.folders]))
            with Gateway(self._model, meter, trace) as gateway:
                passage = PortForward(PORT, gateway.socket_path, gateway.should_stop)
                done = work.shell(self._command.command or "", _BACKSTOP_SECONDS, variables, passage)
            trace.note(exit_code=done.status, output=done.output[-8000:], refused=gateway.refused)
            scratch = (*_USUAL_SCRATCH, *self._command.scratch)
            if isinstance(gateway.over, BudgetSpent):
                return work.attempt(gateway.over.ending, scratch)
            if isinstance(gateway.problem, ContextOverflow):
                return work.attempt("context", scratch)
            if error := gateway.over or gateway.problem:
                raise error
            if not meter.turns:
                said = one_line(" ".join(gateway.refused[-1:]) or done.output[-400:], 400)
                raise MachineryError(f"{self.name} ended without calling its model ({said}); check its `command`.")
            return work.attempt("finished", scratch)
