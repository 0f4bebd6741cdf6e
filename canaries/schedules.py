"""Monthly jobs that run the audit unattended. No key is ever written into one."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from taskmine.core.errors import InputError

# A scheduler starts a job with next to no variables.
_CARRIED = (
    *("PATH", "HOME", "PYENV_ROOT", "XDG_CACHE_HOME", "DOCKER_HOST", "SSL_CERT_FILE"),
    *("TASKMINE_CACHE", "TASKMINE_IMAGE", "TASKMINE_SANDBOX"),
)
_KEYS = ".config/taskmine/audit.env"


def _command(taskset: Path, options: Sequence[str]) -> list[str]:
    variables = [f"{name}={os.environ[name]}" for name in _CARRIED if os.environ.get(name)]
    program = Path(sys.executable).with_name("taskmine")
    return ["/usr/bin/env", *variables, str(program), "audit", "--taskset", str(taskset.resolve()), *options]


def _cron(taskset: Path, options: Sequence[str]) -> str:
    keys = shlex.quote(str(Path.home() / _KEYS))
    job = f"set -a; [ ! -f {keys} ] || . {keys}; {shlex.join(_command(taskset, options))}".replace("%", r"\%")
    if len(job) > 980:
        raise InputError("The job is longer than cron takes; print it with a shorter PATH, or use systemd.")
    return f"# Add this with `crontab -e`. Put a model's key in ~/{_KEYS}, as NAME=value.\n17 3 1 * * {job}\n"


def _systemd(taskset: Path, options: Sequence[str]) -> str:
    words = (json.dumps(word, ensure_ascii=False) for word in _command(taskset, options))
    return f"""\
# ~/.config/systemd/user/taskmine-audit.service
[Unit]
Description=taskmine contamination audit

[Service]
Type=oneshot
# A model's key goes in this file, as NAME=value.
EnvironmentFile=-%h/{_KEYS}
ExecStart={" ".join(words).replace("%", "%%").replace("$", "$$")}

# ~/.config/systemd/user/taskmine-audit.timer
# Then: loginctl enable-linger && systemctl --user enable --now taskmine-audit.timer
[Unit]
Description=Monthly taskmine contamination audit

[Timer]
OnCalendar=*-*-01 03:17
Persistent=true

[Install]
WantedBy=timers.target
"""


def _github(taskset: Path, options: Sequence[str]) -> str:
    folder = taskset.resolve()
    top = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), folder)
    inside = f"./{folder.relative_to(top).as_posix()}"
    if "${{" in (audit := shlex.join(["taskmine", "audit", "--taskset", inside, *options])):
        raise InputError("GitHub would read `${{` in the job as an expression; choose other names.")
    return f"""\
# .github/workflows/taskmine-audit.yml, in the private repository that holds the task set.
# Set its variable TASKMINE_SOURCE to a git+https address of taskmine, and the model's key as a secret.
name: taskmine audit
on:
  schedule:
    - cron: "17 3 1 * *"
  workflow_dispatch:
permissions:
  contents: write
concurrency: taskmine-audit
jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: pipx install "$TASKMINE_SOURCE"
        env:
          TASKMINE_SOURCE: ${{{{ vars.TASKMINE_SOURCE }}}}
      - run: |
          {audit}
        env:
          OPENAI_API_KEY: ${{{{ secrets.OPENAI_API_KEY }}}}
          ANTHROPIC_API_KEY: ${{{{ secrets.ANTHROPIC_API_KEY }}}}
      - name: Keep the results
        if: always()
        run: |
          git config user.name taskmine
          git config user.email taskmine@localhost
          git add -- {shlex.quote(inside)}
          git diff --cached --quiet || git commit --message "Keep the monthly audit"
          git pull --rebase
          git push
"""


_SCHEDULERS: dict[str, Callable[[Path, Sequence[str]], str]] = {"cron": _cron, "systemd": _systemd, "github": _github}


def schedule_for(scheduler: str, taskset: Path, options: Sequence[str]) -> str:
    if not all(word.isprintable() for word in _command(taskset, options)):
        raise InputError("A path or an option holds a line break or the like, which no scheduler takes; rename it.")
    return _SCHEDULERS[scheduler](taskset, options)
