#!/bin/sh
. "$(dirname "$0")/../scripted/copy.sh"

npm install --no-package-lock --no-audit --no-fund
commit
shearpin audit
shearpin run --agent-cmd "$agent"
