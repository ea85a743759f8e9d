#!/bin/sh
# Installs the pinned Python tools into DIR/venv, and says which of Debian 12's packages are missing. Safe to run again.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 DIR" >&2
    exit 2
fi
python3 -m venv "$1/venv"
"$1/venv/bin/python" -m pip install --quiet --disable-pip-version-check pytest==9.2.0 python-dateutil==4.0.0

for program in javac ruby rake cmake cc make; do
    if ! command -v "$program" >/dev/null 2>&1 || [ ! -f /usr/share/java/junit4.jar ]; then
        echo "Some tools are missing. On Debian, run:" >&2
        echo "  apt-get install default-jdk-headless junit4 ruby ruby-minitest rake cmake gcc libc6-dev make" >&2
        exit 1
    fi
done
