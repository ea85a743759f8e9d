#!/bin/sh
# A real local model fixes a real bug through the built-in agent: local-model.sh SHEARPIN DIR [FLAG...]
# DIR keeps the server and the model for the next time. The flags go to `shearpin run`.
set -eu

[ $# -ge 2 ] || { echo "usage: $0 SHEARPIN DIR [FLAG...]" >&2; exit 2; }
shearpin=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
mkdir -p "$2"
dir=$(cd "$2" && pwd)
shift 2
python=${PYTHON:-python3}

if [ ! -x "$dir/llama/bin/llama-server" ]; then
    command -v micromamba >/dev/null || { echo "micromamba is needed, to install llama.cpp" >&2; exit 1; }
    echo "installing llama.cpp"
    # Linux also has CUDA builds, of several GB.
    [ "$(uname)" = Linux ] && build='cpu*' || build='*'
    micromamba create -y -q -r "$dir/mamba" -p "$dir/llama" -c conda-forge "llama.cpp=9222=$build"
fi
if [ ! -f "$dir/model.gguf" ]; then
    echo "downloading and converting the model (3.4 GB)"
    "$python" -m venv "$dir/venv"
    "$dir/venv/bin/python" -m pip install -q gguf==0.19.0 huggingface_hub==2.8.0
    "$dir/venv/bin/python" "$(dirname "$0")/local-model-convert.py" "$dir/weights" "$dir/model.gguf"
    rm -r "$dir/weights"
fi

port=$("$python" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
work=$(mktemp -d)
"$dir/llama/bin/llama-server" --model "$dir/model.gguf" --host 127.0.0.1 --port "$port" \
    --ctx-size 8192 --parallel 1 --temp 0.2 --seed 1 >"$dir/server.log" 2>&1 &
server=$!
trap 'kill $server 2>/dev/null; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
until curl --silent --fail --noproxy '*' --output /dev/null "http://127.0.0.1:$port/health"; do
    kill -0 $server 2>/dev/null || { tail "$dir/server.log" >&2; exit 1; }
    sleep 1
done

mkdir "$work/project"
cd "$work/project"
cat >stats.py <<'END'
def mean(values):
    return sum(values) / (len(values) - 1)


def spread(values):
    return max(values) - min(values)
END
cat >test_stats.py <<'END'
import unittest

from stats import mean, spread


class StatsTest(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(mean([2, 4, 6]), 4)

    def test_spread(self):
        self.assertEqual(spread([2, 4, 6]), 4)
END
git init -q
git add .
git -c user.name=Shearpin -c user.email=shearpin@example.com -c commit.gpgsign=false commit -q -m "Add stats"

export SHEARPIN_HOME="$work/state"
unset OPENAI_API_KEY
# The files are short, and on a CPU a reply that rambles on to the default cap takes longer than a turn may.
"$shearpin" run "Fix the bug in stats.py, so that the tests pass." --done "$python -m unittest" --max-turns 5 \
    --exam off --agent builtin --model openai:smollm2 --base-url "http://127.0.0.1:$port/v1" \
    --agent-arg=--edits=fences --agent-arg=--max-output-tokens=300 "$@"
"$shearpin" report --diff
