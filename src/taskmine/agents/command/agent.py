"""Running an off-the-shelf agent on one task."""

import re
from contextlib import closing

from packaging.utils import canonicalize_name

from taskmine.agents.agent import Assignment, Attempt, ModelChoice
from taskmine.agents.agent_sandbox import AgentSandbox
from taskmine.agents.command.gateway import ADDRESS, PORT, Gateway
from taskmine.agents.command.installing import InstalledAgent, install_agent, require_pinned
from taskmine.agents.meter import BudgetSpent, Meter
from taskmine.agents.models.failures import ContextOverflow
from taskmine.agents.models.providers import PROVIDERS
from taskmine.core.agent_settings import CommandSettings
from taskmine.core.cache import digest
from taskmine.core.errors import InputError, MachineryError, one_line
from taskmine.sandbox.paths import TASK
from taskmine.sandbox.port_forward import PortForward
from taskmine.sandbox.session import PATH
from taskmine.tasks.records.episodes import Ending

_PROMPT_FILE = f"{TASK}/prompt.md"
_PLACEHOLDER_KEY = "placeholder-the-gateway-holds-the-key"
# This limit is a last resort. The gateway enforces the time budget, since it knows how long the provider has stalled.
_BACKSTOP_SECONDS = 86_400
_USUAL_SCRATCH = ("*.traj.json", ".aider*", ".claude/", "nohup.out")
# This captures "my_project" from "site/my_project-1.0.dist-info/METADATA", a file of the task's own project.
_PROJECT_METADATA = re.compile(r"site/([^/-]+)-[^/]*-info/")


class CommandAgent:
    """An agent that is a separate command-line program, such as Codex.

    The program runs in the sandbox, and calls its model through a Gateway (a proxy on the host). The constructor raises
    InputError if `settings` has no command, gives a package without an exact version, or does not support the model's
    API.
    """

    def __init__(self, name: str, settings: CommandSettings, model: ModelChoice) -> None:
        if not settings.command:
            raise InputError(f"The harness {name} has no `command`; give the one that takes the prompt.")
        if model.endpoint.api not in settings.apis:
            raise InputError(
                f"The harness {name} cannot speak to {model.endpoint}; choose a model of {settings.apis[0]}/."
            )
        require_pinned(name, settings)
        self._settings = settings
        self._command = settings.command
        self.name = name
        self.model = model
        self.digest = digest(settings.model_dump())
        packages = " ".join(settings.pip + settings.npm) or "own"
        self.variables = {"program": f"{packages} ({self.digest[:8]})"}

    def attempt(self, assignment: Assignment) -> Attempt:
        """Install the program, run it on the task's prompt in a new sandbox, and return the files that it left."""
        task = assignment.task
        installed = install_agent(task.sandbox, self._settings, task.settings)
        assignment.trace.add_facts(installed=installed.pins)
        with closing(AgentSandbox(task, assignment.meter, installed.volumes)) as work:
            self._refuse_release_of_project(work, installed)
            work.write(_PROMPT_FILE, task.prompt)
            variables = self._environment_variables(work, installed)
            with Gateway(self.model, assignment.meter, assignment.trace) as gateway:
                port_forward = PortForward(PORT, gateway.socket_path, gateway.should_stop)
                result = work.shell(self._command, _BACKSTOP_SECONDS, variables, port_forward)
            assignment.trace.add_facts(exit_code=result.status, output=result.output[-8000:], refused=gateway.refusals)
            ending = self._ending(gateway, assignment.meter, result.output)
            return work.attempt(ending, (*_USUAL_SCRATCH, *self._settings.scratch))

    def _refuse_release_of_project(self, work: AgentSandbox, installed: InstalledAgent) -> None:
        """Raise InputError if the agent's installed packages include the project that the task comes from.

        A published release of that project may already contain the fix.
        """
        projects: set[str] = set()
        for path in work.stage.files:
            if match := _PROJECT_METADATA.match(path):
                projects.add(canonicalize_name(match[1]))
        released = projects & {pin.partition("==")[0] for pin in installed.pins}
        if released:
            raise InputError(
                f"{self.name} needs a release of {min(released)}, which may hold the fix; leave its tasks out."
            )

    def _environment_variables(self, work: AgentSandbox, installed: InstalledAgent) -> dict[str, str]:
        """Return the agent program's environment variables, which say where to find the prompt and the model.

        The API key is only a placeholder. The harness's `variables` setting can override any of the values.
        """
        endpoint = self.model.endpoint
        prefix = endpoint.api.upper()
        gateway_url = f"http://{ADDRESS}{PROVIDERS[endpoint.api].base_path}"
        return {
            "TASKMINE_PROMPT_FILE": _PROMPT_FILE,
            "TASKMINE_API": endpoint.api,
            "TASKMINE_MODEL": endpoint.model,
            f"{prefix}_BASE_URL": gateway_url,
            f"{prefix}_API_BASE": gateway_url,
            f"{prefix}_API_KEY": _PLACEHOLDER_KEY,
            # The program's folders come last, so that the project's own interpreter and tools are still found first.
            "PATH": ":".join([work.stage.variables.get("PATH", PATH), *installed.path_folders]),
            **self._settings.variables,
        }

    def _ending(self, gateway: Gateway, meter: Meter, output: str) -> Ending:
        """Return why the agent program stopped: "finished", or the name of a limit such as "turns" or "context".

        Raise an exception if the run was stopped, the provider failed, or the program never called the model. Such work
        cannot be graded fairly. `output` is the program's printed text, for use in an error message.
        """
        if isinstance(gateway.stop_reason, BudgetSpent):
            return gateway.stop_reason.ending
        if isinstance(gateway.error, ContextOverflow):
            return "context"
        if gateway.stop_reason:
            raise gateway.stop_reason
        if gateway.error:
            raise gateway.error
        if not meter.turns:
            cause = gateway.refusals[-1] if gateway.refusals else output[-400:]
            raise MachineryError(
                f"{self.name} ended without calling its model ({one_line(cause, 400)}); check its `command`."
            )
        return "finished"
