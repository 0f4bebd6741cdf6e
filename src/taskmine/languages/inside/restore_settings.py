"""Lays the fix's runner settings over the tree. Of a package.json, only the runner's own keys are the fix's."""

import json
import os

SETTINGS = "/task/io/settings"
REPO = "/task/repo"
RUNNER_KEYS = ("scripts", "jest", "mocha", "babel")


def _read(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as stream:
        return stream.read()


def _with_runner_keys(attempts: bytes, fixed: bytes) -> bytes:
    """Return the attempt's package.json with the keys that configure the runner taken from the fix's."""
    try:
        package = dict(json.loads(attempts))
        wanted = json.loads(fixed)
    except (ValueError, TypeError):  # Leave a broken file for the runner to complain of.
        return attempts
    merged = {key: value for key, value in package.items() if key not in RUNNER_KEYS}
    merged.update((key, wanted[key]) for key in RUNNER_KEYS if key in wanted)
    return attempts if merged == package else json.dumps(merged, indent=2).encode()


def _restore(source: str, target: str) -> None:
    """Give `target` the content of `source`, unless it has that already. A link there is replaced, not followed."""
    present = _read(target)
    wanted = _read(source)
    if os.path.basename(source) == "package.json":
        wanted = _with_runner_keys(present, wanted)
    if wanted == present:
        return
    if os.path.lexists(target):
        os.unlink(target)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with open(os.open(target, os.O_WRONLY | os.O_CREAT, os.stat(source).st_mode & 0o777), "wb") as stream:
        stream.write(wanted)


def main() -> None:
    """Restore each file below SETTINGS to the same path in the work tree."""
    for folder, _, names in os.walk(SETTINGS):
        for name in names:
            source = os.path.join(folder, name)
            _restore(source, REPO + source[len(SETTINGS) :])


if __name__ == "__main__":
    main()
