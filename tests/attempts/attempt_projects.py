"""Projects with several independent failures, and shell for the agents of their attempts."""

import json

from shearpin.system import journal

MARKS = {
    "loop.toml": "goal = 'Remove the marks'\n[[done]]\nrun = '! grep -rn BAD src'\ncount = 'BAD'\n",
    "shared.txt": "one\n",
} | {f"src/{name}.txt": "BAD\n" for name in "abcd"}
"""Each file in `src` is a failure of its own, and attempt 1 gets `a`, attempt 2 gets `b`, and so on."""

MODULES = {f"{name}.py": f"def {name}(x):\n    return x - 1\n" for name in "abc"} | {
    f"test_{name}.py": f"from {name} import {name}\n\n\ndef test_{name}():\n    assert {name}(41) == 42\n"
    for name in "abc"
}

OWN_FILES = """$(grep -o '"path": "[^"]*' "$SHEARPIN_FAILURES" | cut -d'"' -f4)"""
FIX_SHARE = f"for file in {OWN_FILES}; do echo good > $file; done"
SAVE = 'cp "$SHEARPIN_FAILURES" $OUT/failures-$SHEARPIN_TURN-$SHEARPIN_ATTEMPT'


def mend(name):
    return f"printf 'def {name}(x):\\n    return x + 1\\n' > {name}.py"


def attempts(scripts, otherwise=":"):
    """An agent that plays the script whose key, such as `1.2` or `2.*`, matches its turn and attempt."""
    cases = "".join(f"{key})\n{script}\n;;\n" for key, script in (scripts | {"*": otherwise}).items())
    return f"case $SHEARPIN_TURN.$SHEARPIN_ATTEMPT in\n{cases}esac"


def meet(count):
    """Shell that goes on only once this many attempts of the turn are running."""
    here = "$OUT/here-$SHEARPIN_TURN"
    return f"touch {here}-$SHEARPIN_ATTEMPT; until [ $(ls {here}-* | wc -l) = {count} ]; do sleep 0.02; done"


def results(run, turn=1):
    return [attempt["result"] for attempt in run.json["turns"][turn - 1]["attempts"]]


def attempt(run, number, turn=1):
    return run.json["turns"][turn - 1]["attempts"][number - 1]


def given(project, turn, number):
    """Return the paths in the SHEARPIN_FAILURES of an attempt that ran `SAVE`."""
    return [
        finding["path"] for finding in json.loads((project.out / f"failures-{turn}-{number}").read_text())
    ]


def prompt(project, turn, number):
    (path,) = project.state.glob(f"runs/*/turns/{turn:03}-attempt-{number}-prompt.md")
    return path.read_text()


def locate_journal(project):
    (path,) = project.state.glob("runs/*/journal.jsonl")
    return path


def events(project):
    return journal.read(locate_journal(project))
