#!/bin/sh
# Installs a second set of the tools that the judge reads, into DIR, for tests/toolchains/test_newest_releases.py.
# Safe to run again.
#   DIR/venv          pytest, coverage, mypy, ruff
#   DIR/node_modules  typescript, vitest, jest, eslint, pyright
#   DIR/toolchains    Node, and with --latest Go, when micromamba is there; otherwise the tests use those of the first set
#
# The versions below were the newest when they were written down. They are fixed so that a release of
# somebody else's tool cannot turn CI red. With --latest, the script takes whatever is newest today.
set -eu

python_tools="pytest==9.2.0 pytest-cov==7.1.0 coverage==7.18.1 mypy==2.5.0 ruff==0.17.8"
node_tools="typescript@7.1.2 vite@8.4.6 vitest@5.1.2 @vitest/coverage-v8@5.1.2 jest@30.5.2 eslint@10.17.0 pyright@1.1.414"
# The first set has the newest Go. A second copy would compile the standard library again, for most of a minute.
toolchains="nodejs=26.10.0"

case $#:${2-} in
1: | 2:--latest) ;;
*) echo "usage: $0 DIR [--latest]" >&2 && exit 2 ;;
esac
mkdir -p "$1"
dir=$(cd "$1" && pwd)
stamp=$(cksum <"$0")

if [ $# -eq 2 ]; then
    python_tools=$(echo "$python_tools" | sed 's/==[0-9.]*//g')
    node_tools=$(echo "$node_tools" | sed 's/@[0-9][0-9.]*/@latest/g')
    toolchains="nodejs go-nocgo"
    stamp=latest
elif [ "$(cat "$dir/stamp" 2>/dev/null)" = "$stamp" ]; then
    exit 0
fi
rm -rf "$dir/stamp" "$dir/toolchains" "$dir/node_modules" "$dir/package.json"

step() {
    echo "installing $1"
    shift
    "$@" >"$dir/install.log" 2>&1 || { cat "$dir/install.log" >&2; exit 1; }
}

step "a virtual environment for the newest tools" "${PYTHON:-python3}" -m venv --clear "$dir/venv"
step "the newest Python tools" "$dir/venv/bin/python" -m pip install --no-compile $python_tools

if command -v micromamba >/dev/null; then
    step "the newest toolchains" micromamba create -y -q -r "$dir/mamba" -p "$dir/toolchains" -c conda-forge $toolchains
    PATH=$dir/toolchains/bin:$PATH
fi

if ! command -v npm >/dev/null; then
    echo "no npm: the tests of the newest Node tools will be skipped" >&2
    exit 0
fi
step "the newest Node tools" npm install --no-audit --no-fund --no-package-lock --save-exact --prefix "$dir" $node_tools

echo "$stamp" >"$dir/stamp"
