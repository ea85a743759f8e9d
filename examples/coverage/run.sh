#!/bin/sh
. "$(dirname "$0")/../scripted/copy.sh"

uv sync
commit
shearpin audit
shearpin run --agent-cmd "$agent"
