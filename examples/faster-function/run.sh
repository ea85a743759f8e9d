#!/bin/sh
. "$(dirname "$0")/../scripted/copy.sh"

# The published library becomes the project's source.
uv pip install --python python3 --link-mode copy --target . inflection==0.5.1
commit
shearpin audit
shearpin run --agent-cmd "$agent"
