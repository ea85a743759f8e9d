#!/bin/sh
# Installs the real toolchains and agents that the slow tests drive, into DIR. Safe to run again.
#   DIR/venv                 pytest, coverage, mypy, ruff, uv, pre-commit
#   DIR/node_modules         typescript, vitest, jest, eslint, pyright
#   DIR/task-runners         Turborepo and pnpm
#   DIR/agents/node_modules  Claude Code, Codex, Gemini CLI, opencode, pi, Copilot CLI, Qwen Code, Cline, Droid
#   DIR/srt                  Anthropic's sandbox runtime, which enforces the rules for macOS on Linux
#   DIR/aider                aider, whose pins allow nothing beside it
#   DIR/go                   Go, when micromamba is there; otherwise the tests look on PATH, as for cargo
#   DIR/go-cache             Go's standard library, compiled
#   DIR/forges               gh and glab, when micromamba is there; otherwise links to those on PATH
#   DIR/mise                 mise, when micromamba is there; otherwise the tests look on PATH
#   DIR/gradle               Gradle, when micromamba is there; otherwise the tests look on PATH
#   DIR/temporal             Temporal's server, when micromamba is there; otherwise the tests look on PATH
set -eu

[ $# -eq 1 ] || { echo "usage: $0 DIR" >&2; exit 2; }
mkdir -p "$1/agents" "$1/task-runners" "$1/srt"
dir=$(cd "$1" && pwd)
root=$(cd "$(dirname "$0")/.." && pwd)
constraints=$root/constraints.txt
stamp=$(cat "$0" "$constraints" "$root/tests/quick_exit.pth" | cksum)
[ "$(cat "$dir/stamp" 2>/dev/null)" != "$stamp" ] || exit 0

step() {
    echo "installing $1"
    shift
    output=$("$@" 2>&1) || { printf '%s\n' "$output" >&2; exit 1; }
}

install_python_tools() {
    step "a virtual environment" "${PYTHON:-python3}" -m venv --clear "$dir/venv"
    step "Python tools" "$dir/venv/bin/python" -m pip install -c "$constraints" pytest pytest-cov pytest-xdist mypy ruff uv pre-commit
    uv=$dir/venv/bin/uv
    # uv takes the first Python on PATH that suits aider. The tests' own goes first, because CI chose it for its speed.
    step "a virtual environment for aider" env PATH="$(dirname "$(command -v "${PYTHON:-python3}")"):$PATH" \
        "$uv" venv --clear --python '>=3.11,<3.13' "$dir/aider"
    step "aider" "$uv" pip install --compile-bytecode --python "$dir/aider/bin/python" aider-chat==0.86.2
    for venv in venv aider; do
        cp "$root/tests/quick_exit.pth" "$dir/$venv"/lib/python3*/site-packages/
    done
}

npm="npm install --no-audit --no-fund --no-package-lock --save-exact --prefix"

install_node_tools() {
    command -v npm >/dev/null || { echo "no npm: the tests of Node tools and of real agents will be skipped" >&2; return; }
    step "Node tools" $npm "$dir" typescript@5.9.3 vite@6.4.6 vitest@3.2.4 @vitest/coverage-v8@3.2.4 \
        jest@30.5.2 eslint@10.17.0 pyright@1.1.414
    step "task runners" $npm "$dir/task-runners" turbo@2.11.14 pnpm@10.34.10
    step "srt" $npm "$dir/srt" @anthropic-ai/sandbox-runtime@0.0.83
}

# The agents take longest of all, so they have a group of their own and start at once.
install_agents() {
    command -v npm >/dev/null || return 0
    step "agents" $npm "$dir/agents" @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 \
        @google/gemini-cli@0.72.0 opencode-ai@1.19.5 @earendil-works/pi-coding-agent@1.11.0 \
        @github/copilot@1.0.102 @qwen-code/qwen-code@0.24.4 cline@3.0.76 droid@0.215.0
}

install_programs() {
    if [ ! -x "$dir/go/bin/go" ] && command -v micromamba >/dev/null; then
        step "Go" micromamba create -y -q -r "$dir/mamba" -p "$dir/go" -c conda-forge go-nocgo=1.26.3
    fi

    # The sandbox throws away what a check writes to a cache, so each test would compile the standard library again.
    if go=$(PATH=$dir/go/bin:$PATH command -v go); then
        mkdir -p "$dir/go-sample"
        printf 'module sample\n' >"$dir/go-sample/go.mod"
        printf 'package sample\nimport "testing"\nfunc TestNothing(t *testing.T) {}\n' >"$dir/go-sample/sample_test.go"
        step "Go's standard library" env GOCACHE="$dir/go-cache" CGO_ENABLED=0 GOTOOLCHAIN=local "$go" -C "$dir/go-sample" test
    fi

    if [ ! -x "$dir/mise/bin/mise" ] && command -v micromamba >/dev/null; then
        step "mise" micromamba create -y -q -r "$dir/mamba" -p "$dir/mise" -c conda-forge mise=2026.4.3
    fi

    if [ ! -x "$dir/gradle/bin/gradle" ] && command -v micromamba >/dev/null; then
        step "Gradle" micromamba create -y -q -r "$dir/mamba" -p "$dir/gradle" -c conda-forge --no-deps gradle=9.3.1
    fi

    step "Temporal" "$(dirname "$0")/install-temporal.sh" "$dir"

    if [ ! -x "$dir/forges/bin/glab" ] && command -v micromamba >/dev/null; then
        step "gh and glab" micromamba create -y -q -r "$dir/mamba" -p "$dir/forges" -c conda-forge gh=2.102.0 glab=1.91.0
    fi
    mkdir -p "$dir/forges/bin"
    for client in gh glab; do
        [ -x "$dir/forges/bin/$client" ] || ! found=$(command -v $client) || ln -sf "$found" "$dir/forges/bin/$client"
    done
}

# The groups install into different folders, so they can go side by side.
groups=
for group in install_agents install_python_tools install_node_tools install_programs; do
    $group &
    groups="$groups $!"
done
failed=no
for group in $groups; do
    wait "$group" || failed=yes
done
[ $failed = no ] || exit 1

! command -v npm >/dev/null || echo "$stamp" >"$dir/stamp"
