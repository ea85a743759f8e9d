# Read by each example's run.sh. It goes to a temporary copy of the example's project.
set -eu

example=$(cd "$(dirname "$0")" && pwd)
examples=$(dirname "$example")
# After `make demo`, Shearpin is in the clone's own environment.
PATH=$PATH:$examples/../.venv/bin
agent="PYTHONPATH='$examples/scripted' python3 -B '$example/agent.py'"

copy=$(mktemp -d "${TMPDIR:-/tmp}/shearpin-example-XXXXXX")
[ ! -d "$example/project" ] || cp -R "$example/project/." "$copy"
cd "$copy"
trap 'echo "The copy is in $copy"' EXIT

commit() {
    git init -q
    git add -A
    git -c user.name=Example -c user.email=example@example.com -c commit.gpgsign=false commit -qm "Start"
}
