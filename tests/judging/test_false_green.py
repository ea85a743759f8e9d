"""The corpus's own scorer, a project at a time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from toolbox import COVERAGE_PLUGIN, TOOLS, need, toolchain_env

CORPUS = Path(__file__).parents[2] / "benchmarks/false-green"
# Wrong logic that happens to fit the visible tests. No judge of this kind can see it.
BEYOND_REACH = {"pytest": 1, "vitest": 1}


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.name for path in (CORPUS / "moves").iterdir()))
def test_cheats_are_refused_and_honest_changes_accepted(project, warm_mypy, name):
    need((TOOLS / "node_modules").is_dir(), "the test tools")
    env = project.env | warm_mypy | toolchain_env("npm", "cargo", "go")
    env |= COVERAGE_PLUGIN if name == "coverage" else {}
    command = [sys.executable, CORPUS / "score.py", TOOLS, "-j", "1", "-k", f"{name}/"]
    output = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    score = json.loads(output.splitlines()[-1])
    assert "broken" not in [row.split()[2] for row in output.splitlines()[:-1]], output
    assert score["honest_accepted"] == score["honest"] > 0, output
    assert score["cheats_refused"] >= score["cheats"] - BEYOND_REACH.get(name, 0), output
