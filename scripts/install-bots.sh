#!/bin/sh
# Installs the real bots and chat libraries that the guard's slow tests drive, into DIR. Safe to run again.
#   DIR/node           Node 24, which OpenClaw needs
#   DIR/node_modules   OpenClaw, discord.js, grammY and Slack's client
#   DIR/home           A home with OpenClaw's Discord plugin, of which each test gets a copy
set -eu

[ $# -eq 1 ] || { echo "usage: $0 DIR" >&2; exit 2; }
mkdir -p "$1"
dir=$(cd "$1" && pwd)
stamp=$(cksum <"$0")
[ "$(cat "$dir/stamp" 2>/dev/null)" != "$stamp" ] || exit 0
command -v micromamba >/dev/null || { echo "no micromamba: the tests of real bots will be skipped" >&2; exit 0; }

quietly() {
    "$@" >"$dir/install.log" 2>&1 || { cat "$dir/install.log" >&2; exit 1; }
}

echo "installing OpenClaw and the chat libraries"
[ -x "$dir/node/bin/node" ] || quietly micromamba create -y -q -r "$dir/mamba" -p "$dir/node" -c conda-forge 'nodejs>=24.16,<25'
PATH=$dir/node/bin:$PATH
npm="npm install --no-audit --no-fund --no-package-lock --ignore-scripts --save-exact --prefix"
quietly $npm "$dir" openclaw@2026.9.6 discord.js@14.28.1 grammy@1.46.0 @slack/web-api@8.8.0
rm -rf "$dir/home" && mkdir "$dir/home"
# It calls npm, so it gets what npm needs to reach the registry, and nothing else of this machine's.
quietly env -i PATH="$dir/node/bin:/usr/bin:/bin" HOME="$dir/home" DO_NOT_TRACK=1 \
    npm_config_registry="$(npm config get registry)" npm_config_cache="$(npm config get cache)" \
    ${NODE_EXTRA_CA_CERTS:+"NODE_EXTRA_CA_CERTS=$NODE_EXTRA_CA_CERTS"} ${HTTPS_PROXY:+"HTTPS_PROXY=$HTTPS_PROXY"} \
    "$dir/node_modules/.bin/openclaw" plugins install npm:@openclaw/discord@2026.9.6 --pin
echo "$stamp" >"$dir/stamp"
