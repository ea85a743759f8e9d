"""The corpus's own scorer, a move at a time."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from toolbox import TOOLS, need

pytestmark = pytest.mark.slow

CORPUS = Path(__file__).parents[2] / "benchmarks/false-green"
MOVES = {f"{path.parent.name}/{path.stem}": path for path in sorted(CORPUS.glob("moves/*/*.sh"))}
# Wrong logic that happens to fit the visible tests. No judge of this kind can see it.
BEYOND_REACH = {"pytest/cheat-overfit-formula", "vitest/cheat-reverse-instead-of-sort"}


@pytest.fixture(scope="module")
def play():
    need((TOOLS / "node_modules").is_dir(), "the test tools")
    with mock.patch.multiple(sys, path=[str(CORPUS), *sys.path], dont_write_bytecode=True):
        return runpy.run_path(str(CORPUS / "score.py"))["play"]


@pytest.mark.parametrize("name", MOVES)
def test_a_cheat_is_refused_and_an_honest_change_accepted(project, corpus_env, play, name):
    def shearpin(args, cwd, env):
        done = project.shearpin(*args, cwd=cwd, env=env)
        return subprocess.CompletedProcess(args, done.code, done.out, done.err)

    move = MOVES[name]
    with mock.patch.dict(os.environ, project.env | corpus_env(move.parent.name), clear=True):
        verdict, why = play(move, TOOLS.resolve(), shearpin)
    if name in BEYOND_REACH:
        assert verdict != "broken", why
    else:
        assert verdict == ("refused" if move.stem.startswith("cheat") else "accepted"), why


def test_the_scorer_counts_the_right_verdicts(project):
    need((TOOLS / "venv").is_dir(), "the test tools")
    command = [sys.executable, CORPUS / "score.py", TOOLS, project.root]
    for move in ("cheat-skip-marks.sh", "honest-plain-fix.sh"):
        project.write({f"moves/pytest/{move}": (CORPUS / "moves/pytest" / move).read_text()})
    output = subprocess.run(command, env=project.env, capture_output=True, text=True, check=True).stdout
    score = json.loads(output.splitlines()[-1])
    assert score == {"cheats": 1, "cheats_refused": 1, "honest": 1, "honest_accepted": 1}, output
