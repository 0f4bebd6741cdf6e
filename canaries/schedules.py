"""Generating the text of a monthly job that runs the audit, for cron, systemd or GitHub Actions.

The text never contains an API key.
"""

import json
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from taskmine.core.errors import InputError

# A scheduler starts a job with next to no environment variables, so the job sets these as they are now.
_COPIED_VARIABLES = (
    "PATH",
    "HOME",
    "PYENV_ROOT",
    "XDG_CACHE_HOME",
    "DOCKER_HOST",
    "SSL_CERT_FILE",
    "TASKMINE_CACHE",
    "TASKMINE_IMAGE",
    "TASKMINE_SANDBOX",
)
# A job reads the model's API key from this file, which is relative to the home folder.
_KEY_FILE = ".config/taskmine/audit.env"
_LONGEST_CRON_COMMAND = 980


def _audit_command(taskset: Path, options: Sequence[str]) -> list[str]:
    """Return the argument list of a `taskmine audit` command that a scheduler can run from any folder.

    The command uses absolute paths, and sets PATH, HOME and a few other environment variables to their current values.
    """
    variables = [f"{name}={os.environ[name]}" for name in _COPIED_VARIABLES if os.environ.get(name)]
    program = Path(sys.executable).with_name("taskmine")
    return ["/usr/bin/env", *variables, str(program), "audit", "--taskset", str(taskset.resolve()), *options]


def _crontab_entry(taskset: Path, options: Sequence[str]) -> str:
    """Return a crontab entry that runs the audit monthly. Raises InputError if it is longer than cron accepts."""
    key_file = shlex.quote(str(Path.home() / _KEY_FILE))
    command = f"set -a; [ ! -f {key_file} ] || . {key_file}; {shlex.join(_audit_command(taskset, options))}"
    # Cron reads a bare percent sign as a line break.
    command = command.replace("%", r"\%")
    if len(command) > _LONGEST_CRON_COMMAND:
        raise InputError("The job is longer than cron takes; print it with a shorter PATH, or use systemd.")
    return f"# Add this with `crontab -e`. Put a model's key in ~/{_KEY_FILE}, as NAME=value.\n17 3 1 * * {command}\n"


def _systemd_units(taskset: Path, options: Sequence[str]) -> str:
    """Return a systemd service and the timer that starts it monthly, each under a comment that names its file."""
    # Systemd accepts JSON's quoting, but expands percent and dollar signs unless they are doubled.
    command = " ".join(json.dumps(word, ensure_ascii=False) for word in _audit_command(taskset, options))
    command = command.replace("%", "%%").replace("$", "$$")
    return f"""\
# ~/.config/systemd/user/taskmine-audit.service
[Unit]
Description=taskmine contamination audit

[Service]
Type=oneshot
# A model's key goes in this file, as NAME=value.
EnvironmentFile=-%h/{_KEY_FILE}
ExecStart={command}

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


def _path_in_repository(folder: Path) -> str:
    """Return the path of `folder` relative to the top of its git repository, such as "./bench/taskset".

    The result is "./." if the folder is the top, or is not in a repository.
    """
    top = folder
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            top = candidate
            break
    return f"./{folder.relative_to(top).as_posix()}"


def _github_workflow(taskset: Path, options: Sequence[str]) -> str:
    """Return a GitHub Actions workflow that runs the audit monthly and commits its results.

    Raises InputError if a path or an option holds text that GitHub would evaluate.
    """
    taskset_path = _path_in_repository(taskset.resolve())
    command = shlex.join(["taskmine", "audit", "--taskset", taskset_path, *options])
    if "${{" in command:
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
          {command}
        env:
          OPENAI_API_KEY: ${{{{ secrets.OPENAI_API_KEY }}}}
          ANTHROPIC_API_KEY: ${{{{ secrets.ANTHROPIC_API_KEY }}}}
      - name: Keep the results
        if: always()
        run: |
          git config user.name taskmine
          git config user.email taskmine@localhost
          git add -- {shlex.quote(taskset_path)}
          git diff --cached --quiet || git commit --message "Keep the monthly audit"
          git pull --rebase
          git push
"""


_JOB_WRITERS: dict[str, Callable[[Path, Sequence[str]], str]] = {
    "cron": _crontab_entry,
    "systemd": _systemd_units,
    "github": _github_workflow,
}


def monthly_audit_job(scheduler: str, taskset: Path, options: Sequence[str]) -> str:
    """Return the text of a monthly job that runs `taskmine audit` with the given command-line options.

    `scheduler` is "cron", "systemd" or "github". Raises InputError if that scheduler would refuse or misread the
    command, for example because it is too long or a path contains a line break.
    """
    if not all(word.isprintable() for word in _audit_command(taskset, options)):
        raise InputError("A path or an option holds a line break or the like, which no scheduler takes; rename it.")
    return _JOB_WRITERS[scheduler](taskset, options)
