#!/bin/sh
# The Makefile's set-up: `set_up.sh install WHAT` fills .venv, and `set_up.sh sandbox` makes sure that there is one.
set -eu

# Install a system package if that needs no password. Otherwise print the one command to run, and stop.
system_package() {
    if command -v apt-get >/dev/null; then
        command="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $1"
    elif command -v dnf >/dev/null; then command="dnf install -y -q $1"
    elif command -v zypper >/dev/null; then command="zypper --non-interactive install $1"
    elif command -v pacman >/dev/null; then command="pacman -S --noconfirm $1"
    elif command -v apk >/dev/null; then command="apk add $1"
    else
        echo "$2; $3, then run make again." >&2
        exit 3
    fi
    if [ "$(id -u)" = 0 ]; then as_root=""
    elif sudo -n true 2>/dev/null; then as_root="sudo -n"
    else
        echo "$2. Run this, then make again: sudo sh -c '$command'" >&2
        exit 3
    fi
    echo "$2, so $1 is being installed." >&2
    $as_root sh -c "$command" >&2
}

case $1 in
install)
    python=${PYTHON:-python3}
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
        echo "taskmine needs Python 3.10 or later; name one, as in: make PYTHON=python3.12" >&2
        exit 3
    fi
    if [ ! -x .venv/bin/pip ]; then
        "$python" -c 'import ensurepip' 2>/dev/null ||
            system_package python3-venv "Python's venv module is missing" "install it"
        "$python" -m venv .venv
    fi
    echo "Installing into .venv ..." >&2
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable "$2" >&2
    ;;
sandbox)
    command -v bwrap >/dev/null ||
        .venv/bin/python -c 'import docker; docker.from_env(timeout=10).ping()' 2>/dev/null ||
        system_package bubblewrap "No Docker engine answers and bubblewrap is missing" "start Docker"
    ;;
esac
