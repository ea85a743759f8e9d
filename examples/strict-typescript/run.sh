#!/bin/sh
. "$(dirname "$0")/../scripted/copy.sh"

npm install --no-package-lock --no-audit --no-fund
commit
shearpin audit
# It stops at the default of 25 turns, with status 3.
shearpin run --agent-cmd "$agent" || [ $? = 3 ]
shearpin resume --max-turns 40
