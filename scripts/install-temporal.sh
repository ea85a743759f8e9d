#!/bin/sh
# Installs Temporal's server in DIR/temporal, when micromamba is there. Otherwise it is looked for on PATH.
set -eu

[ $# -eq 1 ] || { echo "usage: $0 DIR" >&2; exit 2; }
if [ ! -x "$1/temporal/bin/temporal" ] && command -v micromamba >/dev/null; then
    micromamba create -y -q -r "$1/mamba" -p "$1/temporal" -c conda-forge temporalio-cli=1.7.0
fi
