"""A script that overwrites the project's test settings files with the fix's copies, inside the sandbox.

In a package.json, only the keys that configure the test runner are overwritten.
"""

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
    """Return the attempt's package.json with the fix's test runner keys, such as `scripts` and `jest`.

    `attempts` and `fixed` are the contents of the two package.json files. A runner key that only the attempt has is
    removed. If either file is malformed, `attempts` is returned unchanged.
    """
    try:
        package = dict(json.loads(attempts))
        wanted = json.loads(fixed)
    except (ValueError, TypeError):  # Leave a broken file for the runner to complain of.
        return attempts
    merged = {key: value for key, value in package.items() if key not in RUNNER_KEYS}
    merged.update((key, wanted[key]) for key in RUNNER_KEYS if key in wanted)
    return attempts if merged == package else json.dumps(merged, indent=2).encode()


def _restore(source: str, target: str) -> None:
    """Copy the settings file `source` over `target`, unless their content is already the same.

    In a package.json, only the keys that configure the test runner are copied. If `target` is a symbolic link, it is
    replaced and not followed.
    """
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
    """Overwrite the project's test settings with the fix's copies from /task/io/settings."""
    for folder, _, names in os.walk(SETTINGS):
        for name in names:
            source = os.path.join(folder, name)
            _restore(source, REPO + source[len(SETTINGS) :])


if __name__ == "__main__":
    main()
