#!/bin/sh
. "$(dirname "$0")/../scripted/copy.sh"

# The project is the source of a published release, with a folder beside it as its remote.
outside=$(mktemp -d "${TMPDIR:-/tmp}/shearpin-remote-XXXXXX")
uv venv -q --seed
uv pip install -q pytest==8.3.5
.venv/bin/pip download -q --no-deps --no-binary sqlparse --dest "$outside" sqlparse==0.5.3
tar --no-same-owner --strip-components 1 -xzf "$outside/sqlparse-0.5.3.tar.gz"
commit
git init -q --bare "$outside/remote.git"
git remote add origin "$outside/remote.git"
git push -q -u origin HEAD

shearpin run --goal-file "$example/issue.md" --exam on --agent-cmd "$agent"
DRAFT="$outside/draft.md" PATH="$example/forge:$PATH" shearpin pr
cat "$outside/draft.md"
