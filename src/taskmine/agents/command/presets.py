"""Ready-made settings for off-the-shelf agents, such as Codex.

A preset holds only settings that a user could also write in `taskmine.yaml`. Reports identify an agent by a hash of its
settings, so a changed preset counts as a different agent.
"""

from taskmine.core.agent_settings import CommandSettings

_CODEX_SETTINGS = """model_provider = "gateway"
web_search = "disabled"
[model_providers.gateway]
name = "gateway"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""

PRESETS: dict[str, CommandSettings] = {
    "mini-swe-agent": CommandSettings(
        pip=("mini-swe-agent==2.4.6",),
        command='mini --model "$TASKMINE_API/$TASKMINE_MODEL" --task "$(cat "$TASKMINE_PROMPT_FILE")" '
        "--agent-class default --cost-limit 0",
        variables={
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        },
    ),
    "codex": CommandSettings(
        npm=("@openai/codex@0.177.4",),
        apis=("openai",),
        # Codex's own sandbox is turned off: it cannot start inside ours, which already confines the program.
        command=f'mkdir -p "$CODEX_HOME" && cat > "$CODEX_HOME/config.toml" <<END\n{_CODEX_SETTINGS}END\n'
        'codex exec --model "$TASKMINE_MODEL" --dangerously-bypass-approvals-and-sandbox --ephemeral - '
        '< "$TASKMINE_PROMPT_FILE"',
        variables={"CODEX_HOME": "/task/codex"},
        scratch=(".codex",),
    ),
}
