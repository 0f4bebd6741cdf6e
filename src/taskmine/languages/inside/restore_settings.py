"""Lays the fix's runner settings over the tree. Of a package.json, only the runner's own keys are the fix's."""

import json
import os

SETTINGS, REPO = "/task/io/settings", "/task/repo"
RUNNER_KEYS = ("scripts", "jest", "mocha", "babel")


def _read(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as stream:
        return stream.read()


def _merged(own: bytes, fixed: bytes) -> bytes:
    try:
        package, wanted = dict(json.loads(own)), json.loads(fixed)
    except (ValueError, TypeError):  # for the runner to complain of
        return own
    merged = {key: value for key, value in package.items() if key not in RUNNER_KEYS}
    merged.update((key, wanted[key]) for key in RUNNER_KEYS if key in wanted)
    return own if merged == package else json.dumps(merged, indent=2).encode()


def main() -> None:
    for folder, _, names in os.walk(SETTINGS):
        for name in names:
            source = os.path.join(folder, name)
            target = REPO + source[len(SETTINGS) :]
            own, data = _read(target), _read(source)
            if name == "package.json":
                data = _merged(own, data)
            if data != own:
                if os.path.lexists(target):
                    os.unlink(target)
                os.makedirs(os.path.dirname(target), exist_ok=True)
                with open(os.open(target, os.O_WRONLY | os.O_CREAT, os.stat(source).st_mode & 0o777), "wb") as stream:
                    stream.write(data)


if __name__ == "__main__":
    main()
